"""Drops a callback's known repeats before the spider middlewares and signals spend time on them."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..compat.engine import Output
from ..compat.signals import receivers
from ..interface import FleetContext, InFlight, Requests
from .patching import is_scrapys, wrap

_SIGNALS = (signals.request_scheduled, signals.request_dropped)


def install(crawler: Crawler, fleet: FleetContext) -> None:
    """Between a callback and the first spider middleware."""
    if not (fleet.fingerprinter.is_by_url and EarlyRepeats.is_safe(crawler)):
        return
    sieve = EarlyRepeats(crawler, fleet.requests).filter

    def wrapper(real: Any) -> Any:
        return lambda response, *rest: real(response, *rest[:-1], sieve(rest[-1], response))

    wrap(crawler.engine.scraper.spidermw, "_process_callback_output", wrapper)


class EarlyRepeats:
    def __init__(self, crawler: Crawler, requests: Requests) -> None:
        self._crawler, self._requests = crawler, requests
        self._deepest = -1

    @staticmethod
    def is_safe(crawler: Crawler) -> bool:
        """Whether nothing of the user's sees or changes a request on its way to the dupefilter."""
        return not crawler.settings.getbool("DEPTH_STATS_VERBOSE") and all(
            map(is_scrapys, crawler.engine.scraper.spidermw.middlewares)
        )

    def filter(self, output: Output, response: Response) -> Output:
        inflight = self._requests.find(response)
        # A receiver may be connected at any time.
        listening = (one for signal in _SIGNALS for one in receivers(self._crawler, signal))
        if inflight is None or not all(map(is_scrapys, listening)):
            return output
        if isinstance(output, AsyncIterator):
            return self._from_async(output, inflight, response.meta.get("depth", 0))
        return self._from(output, inflight, response.meta.get("depth", 0))

    def _from(self, output: Iterable[Any], inflight: InFlight, depth: int) -> Iterator[Any]:
        for one in output:
            if not self._drops(one, inflight, depth):
                yield one

    async def _from_async(
        self, output: AsyncIterator[Any], inflight: InFlight, depth: int
    ) -> AsyncIterator[Any]:
        async for one in output:
            if not self._drops(one, inflight, depth):
                yield one

    def _drops(self, one: Any, inflight: InFlight, depth: int) -> bool:
        if type(one) is not Request or one.method != "GET" or one.body:
            return False
        if depth > self._deepest:  # The stat `request_depth_max` counts repeats too.
            self._deepest = depth
            return False
        return self._requests.drop_if_repeat(inflight, one)
