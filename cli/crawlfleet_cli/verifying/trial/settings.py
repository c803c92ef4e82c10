"""What a trial changes in a sandbox's settings."""

import os
from typing import Any

import msgspec
from scrapy.settings import Settings

from crawlfleet_worker.runtime.secrets import masked

from ...sandbox import answers
from ...sandbox.current import publish
from ...sandbox.settings import ABOVE_ALL, SandboxSettings
from .. import plan
from ..plan import FeedFiles
from . import downloads
from .current import trial
from .plain import DropRepeatedItems, SerialScheduler

_REPLAY: dict[str, Any] = {
    "SCHEDULER_QUEUE_CLASS": None,  # scrapy-redis's FIFO and LIFO queues ignore priorities.
    # The recording may be a small part of the crawl.
    "FLEET_MIN_ITEMS": 0,
    "FLEET_MAX_FAILURE_RATIO": 1,
    "FLEET_REQUIRED_FIELDS": None,
    "FLEET_MAX_DROP": None,
}


class TrialSettings(SandboxSettings):
    def update_settings(self, settings: Settings) -> None:
        downloader = answers.downloader(settings["DOWNLOADER"], downloads.stand_in)
        own = {"FEEDS": _diverted_feeds(settings), "DOWNLOADER": downloader, "FLEET_STORE": None}
        super().update_settings(settings)
        settings.setdict(own, ABOVE_ALL)
        if trial().kind == "recording":
            _use_a_proxy(settings)
        else:
            settings.setdict(_REPLAY, ABOVE_ALL)
        if trial().kind != "fleet":
            settings.set("SCHEDULER", SerialScheduler, ABOVE_ALL)
            settings["ITEM_PIPELINES"].set(DropRepeatedItems, 1_000_000, ABOVE_ALL)


def _use_a_proxy(settings: Settings) -> None:
    """Plain Scrapy knows no `FLEET_PROXIES`, and would show the site this machine's address."""
    if proxies := " ".join(settings.getlist("FLEET_PROXIES")).split():
        url = proxies[0] if "://" in proxies[0] else f"http://{proxies[0]}"
        os.environ.update(http_proxy=url, https_proxy=url, no_proxy="")


def _diverted_feeds(settings: Settings) -> dict[str, Any]:
    given = {settings["FEED_URI"]: {"format": settings["FEED_FORMAT"]}} if settings["FEED_URI"] else {}
    feeds, listing = {}, []
    for number, (uri, options) in enumerate((given | settings.getdict("FEEDS")).items()):
        folder = trial().file(f"feed-{number}")
        kind = options.get("format") or str(uri).rpartition(".")[2]
        # Compression would hide the fields, and gzip stores the time.
        kept = {name: value for name, value in options.items() if name != "postprocessing"}
        feeds[f"{folder}/%(batch_id)09d"] = kept | {"format": kind}
        delimiter = options.get("item_export_kwargs", {}).get("delimiter", ",")
        listing.append(FeedFiles(masked(str(uri)), kind, str(folder), delimiter))
    if feeds and trial().kind == "fleet":  # If all feeds were in batches, the items would leave Redis.
        feeds[str(trial().file("all-items"))] = {"format": "jsonlines", "batch_item_count": 0}
    publish(trial().file(plan.FEEDS), msgspec.json.encode(listing))
    return feeds
