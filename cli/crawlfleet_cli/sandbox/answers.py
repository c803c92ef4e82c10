"""Answers downloads from an archive, below all middlewares.

So redirects, retries, cookies and robots.txt run anew.
"""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object

from crawlfleet_frontier.messages import Child, RunSettings
from crawlfleet_store.archive.exchange import Capture, DownloadError
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.errors import StoreError
from crawlfleet_worker.archive.exchanges import response_of
from crawlfleet_worker.compat import handlers
from crawlfleet_worker.compat.handlers import Download
from crawlfleet_worker.interface import EVERY_OTHER, Feature, InFlight
from crawlfleet_worker.settings.host_limits import amend_limits

from .current import refuse

StandIn = Callable[[Request, Download], Coroutine[Any, Any, Response]]


def downloader(original: Any, make_stand_in: Callable[[Crawler], StandIn]) -> Callable[[Crawler], Any]:
    """For the setting `DOWNLOADER`."""

    def build(crawler: Crawler) -> Any:
        built = load_object(original)(crawler)
        handlers.intercept(built, crawler, make_stand_in(crawler))
        return built

    return build


def answer(archive: Archive, capture: Capture, request: Request) -> Response:
    """Raises the download's error, if it had one."""
    try:
        exchange = archive.read(capture)
    except StoreError as error:  # Scrapy would take it for a failed download.
        refuse(str(error))
    request.meta["download_latency"] = 0.0
    if exchange.error:
        raise _exception(exchange.error)
    return response_of(exchange, request)


def _exception(error: DownloadError) -> Exception:
    """Its class is what decides on a retry, and what an errback asks for."""
    cls: type[Exception] = Exception
    with suppress(ImportError, NameError, ValueError):
        if isinstance(found := load_object(error.kind), type) and issubclass(found, Exception):
            cls = found
    with suppress(Exception):
        if cls is not Exception and str(made := cls(error.message)) == error.message:
            return made
    module, _, name = error.kind.rpartition(".")
    alike: type[Exception] = type(name, (cls,), {"__module__": module, "__str__": lambda _: error.message})
    return alike.__new__(alike, error.message)


class NoWaits(Feature):
    """For a fleet that has no site to be polite to, and none that could push it a seed."""

    runs_after = EVERY_OTHER

    def on_join(self, run_settings: RunSettings) -> None:
        amend_limits(run_settings, obeys_robots=False)  # To Redis, that means only `Crawl-delay`.
        run_settings.waits_for_seeds, run_settings.idle_time = False, 0

    def on_child(self, parent: InFlight, request: Request, child: Child) -> None:
        child.wait = 0
