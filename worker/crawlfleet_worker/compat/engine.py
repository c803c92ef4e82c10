"""The hooks into Scrapy's engine that a worker cannot do without."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import wraps
from typing import Any, cast

import scrapy
from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.core.engine import ExecutionEngine
from scrapy.core.scraper import Scraper
from scrapy.crawler import Crawler
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.python.failure import Failure

from ..runtime import eventloop
from ..runtime.errors import FatalError

_HAS_ASYNC_START = scrapy.version_info >= (2, 13)

_NEEDED: dict[type, list[str]] = {
    ExecutionEngine: ["_handle_downloader_output", "close_spider"],
    Scraper: ["_process_spidermw_output", "handle_spider_output", "handle_spider_error"],
    Downloader: ["_enqueue_request", "_get_slot"],
}
_NEEDED_ON_ENGINE = ["_spider_closed_callback", *(["_slot", "_start"] if _HAS_ASYNC_START else ["slot"])]

Output = Iterable[Any] | AsyncIterator[Any]


def check() -> None:
    """Refuses a Scrapy that lacks a name which this module relies on."""
    missing = [
        f"{cls.__name__}.{name}" for cls, names in _NEEDED.items() for name in names if not hasattr(cls, name)
    ]
    assigned = ExecutionEngine.__init__.__code__.co_names
    missing += [f"ExecutionEngine.{name}" for name in _NEEDED_ON_ENGINE if name not in assigned]
    if missing or scrapy.version_info < (2, 11):
        lacks = f"it has no {', '.join(missing)}" if missing else "it is older than 2.11"
        raise FatalError(
            "UnsupportedScrapy",
            f"Scrapy {scrapy.__version__} cannot run in a fleet: {lacks}. Use Scrapy 2.11 to 2.19.",
        )


def _inner(hook: Any) -> Any:
    """What a hook wraps. A speed-up may put its own function there."""
    return hook.__wrapped__


class Engine:
    """Scrapy's engine, from the moment that it opens its scheduler. Hooks go on the instance alone."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._engine = cast("Any", crawler.engine)
        self._scraper, self._downloader = self._engine.scraper, self._engine.downloader
        self._slot = self._engine._slot if _HAS_ASYNC_START else self._engine.slot
        self._spider_argument = () if _HAS_ASYNC_START else (crawler.spider,)

    def wake(self) -> None:
        """Left alone, the engine looks for new work every 5 s."""
        self._slot.nextcall.schedule()

    def crawl(self, request: Request) -> None:
        self._engine.crawl(request)

    def on_request(self, downloaded: Callable[[Request, Any], Callable[[], None]]) -> None:
        """Calls `downloaded` with a scheduled request's response, failure or next request.

        What it returns is called once, after all the callbacks and pipelines for that result.
        """

        @wraps(self._engine._handle_downloader_output)
        def handle(result: Any, request: Request) -> Deferred[Any]:
            done = downloaded(request, result)

            def finish(passing: Any) -> Any:
                done()
                return passing

            return maybeDeferred(_inner(handle), result, request).addBoth(finish)

        self._engine._handle_downloader_output = handle

    def on_output(self, consume: Callable[[Output, Request, Any], Awaitable[None]]) -> None:
        """Hands a callback's output, after the spider middlewares, to `consume` in place of the scraper."""
        if hasattr(self._scraper, "handle_spider_output_async"):
            self._scraper.handle_spider_output_async = consume
        else:

            async def handle(output: Output | None, request: Request, response: Any) -> None:
                await consume(output or (), request, response)

            self._scraper.handle_spider_output = lambda *arguments: eventloop.start(handle(*arguments[:3]))

    def process_item(self, item: Any, request: Request | None, response: Any) -> Deferred[Any]:
        """Runs the pipelines, and sends the item's signals."""
        arguments = (item, response) if _HAS_ASYNC_START else (item, request, response, self._crawler.spider)
        return maybeDeferred(self._scraper._process_spidermw_output, *arguments)

    def report_spider_error(self, request: Request, response: Any) -> None:
        """Treats the exception in hand as Scrapy treats a callback's."""
        self._scraper.handle_spider_error(Failure(), request, response, *self._spider_argument)

    def on_download(
        self, enter: Callable[[Request], Deferred[bool] | None], leave: Callable[[Request], None]
    ) -> None:
        """Brackets each real download, scheduled or not."""
        original = self._downloader._enqueue_request
        is_async = inspect.iscoroutinefunction(original)

        async def park(waiting: Deferred[bool]) -> bool:
            """Lets another request into the downloader meanwhile. A limit of 1 asks for a strict order."""
            room = int(self._downloader.total_concurrency > 1)
            self._downloader.total_concurrency += room
            self.wake()
            try:
                return await eventloop.wait(waiting)
            finally:
                self._downloader.total_concurrency -= room

        @wraps(original)
        async def download(request: Request, *spider: Any) -> Any:
            if (waiting := enter(request)) and not await park(waiting):
                return request  # As after a redirect, no callback or errback runs.
            try:
                result = _inner(download)(request, *spider)
                return await (result if is_async else eventloop.wait(result))
            finally:
                leave(request)

        def start_download(request: Request, spider: Any = None) -> Deferred[Any]:
            return eventloop.start(download(request, spider) if spider else download(request))

        self._downloader._enqueue_request = download if is_async else start_download

    def on_close(self, closing: Callable[[str], None]) -> None:
        """Calls `closing` with the reason, before the engine waits for the requests under way."""
        name = "close_spider_async" if hasattr(self._engine, "close_spider_async") else "close_spider"
        original = getattr(self._engine, name)

        def close(*arguments: Any, **keywords: Any) -> Any:
            closing(arguments[1] if len(arguments) > 1 else keywords.get("reason", "cancelled"))
            return original(*arguments, **keywords)

        setattr(self._engine, name, close)

    def around_pipelines_close(
        self, wait_for: Callable[[], Deferred[None]], on_error: Callable[[BaseException], None]
    ) -> None:
        if hasattr(self._scraper, "close_spider_async"):
            original = self._scraper.close_spider_async

            async def close() -> None:
                await eventloop.wait(wait_for())
                try:
                    await original()
                except Exception as error:
                    on_error(error)
                    raise

            self._scraper.close_spider_async = close
        else:
            original = self._scraper.close_spider

            def failed(failure: Any) -> Any:
                on_error(failure.value)
                return failure

            def close_deferred(*spider: Any) -> Deferred[Any]:
                return wait_for().addCallback(lambda _: original(*spider)).addErrback(failed)

            self._scraper.close_spider = close_deferred

    def after_spider_closed(self, wait_for: Callable[[], Deferred[None]]) -> None:
        """After the signal and the dump of the stats, and before the crawler stops."""
        original = self._engine._spider_closed_callback

        async def closed(spider: Any) -> None:
            await eventloop.wait(wait_for())
            if isinstance(stopping := original(spider), Deferred):
                await eventloop.wait(stopping)
            elif stopping:
                await stopping

        is_async = hasattr(self._engine, "close_spider_async")
        self._engine._spider_closed_callback = (
            closed if is_async else lambda one: eventloop.start(closed(one))
        )

    def close(self, reason: str) -> None:
        if hasattr(self._engine, "close_spider_async"):
            eventloop.start(self._engine.close_spider_async(reason=reason))
        else:
            self._engine.close_spider(self._crawler.spider, reason)

    def withhold_start(self) -> None:
        """Keeps the engine from running `start()` itself."""
        if _HAS_ASYNC_START:
            self._engine._start = None
        else:
            self._slot.start_requests = None

    def report_start_error(self) -> None:
        """Treats the exception in hand as this Scrapy treats one from `start()`."""
        if hasattr(self._engine, "_start_error"):
            self.note_start_error()
            crawler, failure = self._crawler, Failure()
            crawler.signals.send_catch_log(
                signals.spider_error, failure=failure, response=None, spider=crawler.spider
            )
            for name in ("count", type(failure.value).__name__):
                crawler.stats.inc_value(f"spider_exceptions/{name}")

    def note_start_error(self) -> None:
        if hasattr(self._engine, "_start_error"):
            self._engine._start_error = True

    @property
    def reason_when_idle(self) -> str | None:
        """None for the usual one."""
        return "start_error" if getattr(self._engine, "_start_error", False) else None

    async def start_output(self) -> AsyncIterator[Any]:
        """Runs `start()` from its beginning, through the spider middlewares."""
        spider: Any = self._crawler.spider
        middlewares = self._scraper.spidermw
        if _HAS_ASYNC_START:
            arguments = () if scrapy.version_info >= (2, 14) else (spider,)
            async for output in await middlewares.process_start(*arguments):
                yield output
        else:
            for output in await eventloop.wait(
                middlewares.process_start_requests(spider.start_requests(), spider)
            ):
                yield output

    async def send_and_wait(self, signal: object, **arguments: Any) -> None:
        sender: Any = self._crawler.signals
        if hasattr(sender, "send_catch_log_async"):
            await sender.send_catch_log_async(signal, **arguments)
        else:
            await eventloop.wait(sender.send_catch_log_deferred(signal, **arguments))
