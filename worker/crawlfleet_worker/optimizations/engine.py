"""Takes a request through Scrapy's engine, downloader and scraper with two tasks and one Deferred.

Scrapy converts between coroutines, tasks and Deferreds at each of a dozen layers. This module makes the same
calls in the same order, and keeps the same books, which extensions and the engine itself read.
"""

import asyncio
import logging
from functools import partial
from time import monotonic
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.log import failure_to_exc_info, logformatter_adapter
from scrapy.utils.reactor import is_asyncio_reactor_installed
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from ..interface import FleetContext
from .patching import is_untouched
from .signals import is_heard
from .versions import is_checked

_engine_logger = logging.getLogger("scrapy.core.engine")
_scraper_logger = logging.getLogger("scrapy.core.scraper")


def install(crawler: Crawler, fleet: FleetContext) -> None:
    engine: Any = crawler.engine
    if not (is_checked("scrapy") and is_asyncio_reactor_installed()):
        return
    if is_untouched(engine, engine.downloader, engine.scraper):
        quick = _QuickEngine(engine)
        engine._start_scheduled_request = quick.start_request
        # These two go inside the worker's own hooks.
        engine._handle_downloader_output.__wrapped__ = quick.handle_result
        engine.downloader._enqueue_request.__wrapped__ = quick.transfer


class _QuickEngine:
    def __init__(self, engine: Any) -> None:
        self._engine, self._slot, self._spider = engine, engine._slot, engine.spider
        self._downloader, self._scraper, self._signals = engine.downloader, engine.scraper, engine.signals
        self._queue = engine.downloader._enqueue_request.__wrapped__
        self._loop = asyncio.get_event_loop()

    def start_request(self) -> bool:
        if (request := self._slot.scheduler.next_request()) is None:
            self._signals.send_catch_log(signals.scheduler_empty)
            return False
        downloader = self._downloader
        self._slot.add_request(request)
        downloader.active.add(request)
        task = self._loop.create_task(
            downloader.middleware.download_async(downloader._enqueue_request, request)
        )
        task.add_done_callback(partial(self._downloaded, request))
        return True

    async def transfer(self, request: Request) -> Any:
        """A request that may have to wait in Scrapy's download slot takes the usual path."""
        downloader = self._downloader
        key, slot = downloader._get_slot(request)
        must_wait = slot.queue or slot.latercall or slot.download_delay() or slot.free_transfer_slots() < 1
        if must_wait or is_heard(self._signals.sender, signals.request_reached_downloader):
            return await self._queue(request)
        request.meta[downloader.DOWNLOAD_SLOT] = key
        slot.active.add(request)
        slot.lastseen = monotonic()
        try:
            return await downloader._download(slot, request)
        finally:
            slot.active.remove(request)

    def _downloaded(self, request: Request, task: asyncio.Task[Any]) -> None:
        self._downloader.active.remove(request)
        try:
            if isinstance(result := task.result(), Response):
                self._announce(result, request)
        except BaseException:
            result = Failure()
        self._slot.nextcall.schedule()
        self._engine._handle_downloader_output(result, request).addBoth(self._handled, request)

    def _announce(self, response: Response, request: Request) -> None:
        if response.request is None:
            response.request = request
        if (line := self._engine.logformatter.crawled(response.request, response, self._spider)) is not None:
            _engine_logger.log(*logformatter_adapter(line), extra={"spider": self._spider})
        self._signals.send_catch_log(
            signals.response_received, response=response, request=response.request, spider=self._spider
        )

    def handle_result(self, result: Any, request: Request) -> Deferred[None] | None:
        if isinstance(result, Request):
            self._engine.crawl(result)
            return None
        self._scraper.slot.add_response_request(result, request)
        *_, done = self._scraper.slot.next_response_request_deferred()
        self._loop.create_task(self._scrape(result, request, done))
        return done  # type: ignore[no-any-return]

    async def _scrape(self, result: Any, request: Request, done: Deferred[None]) -> None:
        try:
            await self._scraper._scrape(result, request)
        except Exception:
            _scraper_logger.exception(
                "Scraper bug processing %(request)s", {"request": request}, extra={"spider": self._spider}
            )
        self._scraper.slot.finish_response(result, request)
        self._scraper._check_if_closing()
        done.callback(None)

    def _handled(self, outcome: object, request: Request) -> None:
        if isinstance(outcome, Failure):
            _engine_logger.info(
                "Error while handling downloader output",
                exc_info=failure_to_exc_info(outcome),
                extra={"spider": self._spider},
            )
        self._slot.remove_request(request)
        self._slot.nextcall.schedule()
