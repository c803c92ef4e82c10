"""Runs Scrapy on an assignment, much as `scrapy crawl` would."""

import json
import logging
import os
import signal
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler, CrawlerProcess
from scrapy.settings import BaseSettings, Settings

from crawlfleet_frontier import warnings
from crawlfleet_frontier.errors import FrontierError
from crawlfleet_frontier.run import Run
from crawlfleet_store.errors import StoreError

from ..addon import Fleet
from ..interface.signals import quit_requested
from ..runtime import eventloop, secrets
from ..runtime.errors import FatalError, abort
from ..scrapy_redis.server import point_at_fleet
from ..settings import logs
from ..settings.options import GIVEN_SETTINGS, IS_LOCAL_RUN
from ..settings.store import DATASET_NAME
from ..spiders import rendering, rules
from ..spiders.rules_spider import RulesSpider
from . import blame, project, shared_disk
from .assignment import Assignment

# A project's own settings still win over these. Two of them would listen on a port and run code.
_DEFAULTS = {"LOG_LEVEL": "INFO", "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
# Scrapy's usual resolver knows only IPv4. Later versions have renamed the setting.
_IPV6_DEFAULTS = dict.fromkeys(
    ("DNS_RESOLVER", "TWISTED_DNS_RESOLVER"), "scrapy.resolver.CachingHostnameResolver"
)
_FLEET = (Fleet, "crawlfleet_worker.Fleet", "crawlfleet_worker.addon.Fleet")


def crawl(assignment: Assignment, run: Run, told_to_stop: threading.Event) -> None:
    """Returns when the run closes, or after a signal to stop."""
    if local := assignment.local:
        shared_disk.warn_of_overwriting(run, Path(local.scratch))
    settings = project.load_settings(assignment.spider) if assignment.spider else Settings()
    settings.setdict(_DEFAULTS | (local.defaults if local else {}), "default")
    if ":" in os.environ.get("KUBERNETES_SERVICE_HOST", ""):  # The cluster's addresses are IPv6.
        settings.setdict(_IPV6_DEFAULTS, "default")
    if (
        not assignment.store
        and (settings["FLEET_STORE"] or assignment.settings.get("FLEET_STORE"))
        and not local
    ):
        warnings.write(
            run, [("FLEET_STORE", "FLEET_STORE is ignored: a Crawl gets its store from spec.store.")]
        )
    given = assignment.settings | secrets.settings() | _own_settings(assignment)
    dicts = {name: value for name, value in given.items() if isinstance(value, Mapping)}
    settings.setdict({name: value for name, value in given.items() if name not in dicts}, "cmdline")
    logs.configure(settings)
    spider, arguments = _spider(assignment, settings)
    if local:
        shared_disk.share_log_file(settings, spider, Path(local.scratch))

    process = CrawlerProcess(settings)
    crawler = process.create_crawler(spider)
    # Only now are the spider's `custom_settings` there to merge with.
    for name, entries in dicts.items():
        _merge(crawler.settings, name, entries)
    point_at_fleet(crawler.settings)  # A spider may use `self.server` as soon as it is made.
    # Ours runs once and last, even if the project lists it, so that it sees what the others have set.
    others = {key: order for key, order in crawler.settings.getdict("ADDONS").items() if key not in _FLEET}
    crawler.settings.set("ADDONS", others | {Fleet: 1_000_000}, "cmdline")
    crawling: Any = process.crawl(crawler, **arguments)
    crawling.addErrback(lambda caught: abort(_with_place(caught.value), run))

    def stop(*_: object) -> None:
        if not told_to_stop.is_set():
            told_to_stop.set()
            eventloop.reactor().callFromThread(_quit, crawler)

    # Scrapy's own handlers would not tell the caller, and cut short a worker that is closing already.
    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    process.start(install_signal_handlers=False)


def _with_place(error: BaseException) -> BaseException:
    """For what the spider or a component raises as Scrapy imports or makes it."""
    if isinstance(error, FatalError | FrontierError | StoreError):
        return error
    logging.getLogger(__name__).critical("The worker failed", exc_info=error)
    return FatalError("WorkerFailed", blame.with_place(error))


def _quit(crawler: Crawler) -> None:
    if not crawler.signals.send_catch_log(quit_requested):  # It has not joined yet, so it holds nothing.
        os._exit(0)


def _own_settings(assignment: Assignment) -> dict[str, Any]:
    return {
        "FLEET_CRAWL": assignment.crawl,
        "FLEET_RUN": assignment.run,
        "FLEET_CONTINUOUS": assignment.continuous,
        "FLEET_STORE": assignment.store,  # A project's own might be a folder on the pod's disk.
        DATASET_NAME: assignment.name,
        "FLEET_WORKER": os.environ.get("FLEET_WORKER"),
        IS_LOCAL_RUN: assignment.local is not None,
        GIVEN_SETTINGS: json.dumps(assignment.settings),
    }


def _spider(assignment: Assignment, settings: Settings) -> tuple[type[Spider], dict[str, Any]]:
    if choice := assignment.spider:
        start = {"start_urls": assignment.start_urls} if assignment.start_urls else {}
        where = "the code" if choice.code else "this project" if assignment.local else "the image"
        return project.load_spider(choice, settings, where), start | choice.args
    given = assignment.rules or rules.Rules()
    rules.check(given)
    if given.render:
        rendering.check()
    spider = rendering.RenderingSpider if given.render else RulesSpider
    return spider, {"name": assignment.name, "rules": given, "start_urls": assignment.start_urls}


def _merge(settings: BaseSettings, name: str, entries: Mapping[Any, Any]) -> None:
    settings.set(name, {**settings.getdict(name), **entries}, "cmdline")
