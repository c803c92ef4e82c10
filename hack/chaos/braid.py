"""The crawl of `fleet` and `cluster`: the demo site's braid, whose every request passes through the store.

The braid keeps the queue at one length, which is more than Redis holds, and the spider takes the oldest
request first. So the queue spills and refills all the time. It has no end until the last fault has struck.
"""

import json
from collections.abc import Iterable
from typing import Any

from crawlfleet_store.archive import records
from crawlfleet_store.archive.exchange import header
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.store import Store

from .outcome import Answer, Outcome

REQUEST_BYTES, PAGE_SECONDS = 32_000, 0.6
SPIDER = f"""
import os, scrapy

class Test(scrapy.Spider):
    name = "test"

    def parse(self, response):
        path, at = "/" + response.url.split("/", 3)[3], float(response.headers["X-At"])
        yield dict(path=path, at=at, odd=int(at * 1e6) % 2 or None, ballast=path * 400)
        for link in response.css("a::attr(href)").getall():
            ballast = os.urandom(16) * {REQUEST_BYTES // 16}
            meta = dict(download_slot=f"host{{int(link) % 7}}", ballast=ballast)
            yield response.follow(link, meta=meta, priority=-(int(link) // 100))
"""
SETTINGS = {
    "CONCURRENT_REQUESTS": 4,
    "DOWNLOAD_DELAY": 0,
    "FLEET_ARCHIVE": True,
    "FLEET_LEASE_SECONDS": 3,
    "SCHEDULER_IDLE_BEFORE_CLOSE": 0,
}


def root(name: str, maxmemory: int) -> str:
    """The start of each page's path."""
    return f"/braid/{name}/{3 * maxmemory // 2 // REQUEST_BYTES}/{PAGE_SECONDS}/"


def answers(items: Iterable[dict[str, Any]]) -> list[Answer]:
    return [Answer(item["path"], item["at"]) for item in items]


def add_stored(outcome: Outcome, store: Store, crawl: str) -> None:
    """Adds a crawl's dataset and archive to the outputs, and what else is wrong to the findings."""
    dataset, archive = store.dataset(crawl, 1), Archive.open(store, crawl, 1)
    manifest, seal = archive.manifest, archive.manifest.seal
    items = [json.loads(text) for segment in manifest.segments for text in dataset.texts(segment)]
    exchanges = (records.decode(*one) for one in archive.records())
    outcome.outputs.setdefault("dataset", []).extend(answers(items))
    outcome.outputs.setdefault("archive", []).extend(
        Answer("/" + one.url.split("/", 3)[3], float(header(one.headers, b"x-at")))
        for one in exchanges
        if one.status
    )
    fields = seal.fields.classes["dict"].fields if seal and seal.fields else {}
    odd, paths = sum(bool(item["odd"]) for item in items), store.objects.paths
    checks = {
        f"ended as {seal and (seal.outcome, seal.shortfall)}": seal
        and seal.outcome == "Succeeded"
        and not seal.shortfall,
        f"has a short archive: {archive.shortfall}": not archive.shortfall,
        "counted its fields wrongly": fields
        and (fields["path"].filled, fields["odd"].filled) == (len(items), odd),
        "left stray segments of items": len(paths(f"{dataset.folder}/items")) == len(manifest.segments),
        "left segments of its queue": not paths(f"{crawl}/queue"),
    }
    outcome.findings += [f"the run of {crawl} {fault}" for fault, is_well in checks.items() if not is_well]
