"""Drops a callback's known repeats before the engine and its signals spend time on them.

Every spider middleware that reads or changes requests has seen them by then, so the user's see each one.
On a Scrapy that is not checked, they are dropped before the middlewares, unless the user has one.
"""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..compat.engine import Output
from ..compat.signals import receivers
from ..interface import MODIFIED, REFETCH, FleetContext, InFlight
from ..serialization.fingerprints import ROLE
from .patching import is_scrapys, is_untouched, wrap
from .versions import is_checked

_SIGNALS = (signals.request_scheduled, signals.request_dropped)
_UNUSUAL_META = frozenset({MODIFIED, REFETCH, ROLE})


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if not (fleet.fingerprinter.is_by_url and fleet.fingerprinter.filters):
        return
    manager, repeats = crawler.engine.scraper.spidermw, EarlyRepeats(crawler, fleet)
    if is_checked("scrapy"):
        _add_after_middlewares(manager, repeats.filter)
    elif all(map(is_scrapys, manager.middlewares)) and not crawler.settings.getbool("DEPTH_STATS_VERBOSE"):
        # This Scrapy's middlewares are not merged, so they are too slow to run for every link.
        def wrapper(real: Any) -> Any:
            return lambda response, *rest: real(response, *rest[:-1], repeats.filter(response, rest[-1]))

        wrap(manager, "_process_callback_output", wrapper)


def _add_after_middlewares(manager: Any, step: Any) -> None:
    """Only `StartSpiderMiddleware` may come later, since it leaves a callback's output alone."""
    steps = manager.methods["process_spider_output"]
    last = type(manager.middlewares[0]) if manager.middlewares else object
    place = len(steps) - (last.__name__ == "StartSpiderMiddleware" and is_untouched(last))
    steps.insert(place, step)
    manager.methods["process_spider_exception"].insert(place, None)


class EarlyRepeats:
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        self._crawler, self._requests = crawler, fleet.requests
        self._identify = fleet.fingerprinter.identify
        self._deepest = -1

    def filter(self, response: Response, result: Output) -> Output:
        inflight = self._requests.find(response)
        # A receiver may be connected at any time.
        listening = (one for signal in _SIGNALS for one in receivers(self._crawler, signal))
        if inflight is None or not all(map(is_scrapys, listening)):
            return result
        if isinstance(result, AsyncIterator):
            return self._from_async(result, inflight, response.meta.get("depth", 0))
        return self._from(result, inflight, response.meta.get("depth", 0))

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
        if type(one) is not Request or one.dont_filter or one.method != "GET" or one._body:
            return False
        if one._meta and not _UNUSUAL_META.isdisjoint(one._meta):
            return False
        if depth > self._deepest:  # The depth middleware may come later, and its stat counts repeats too.
            self._deepest = depth
            return False
        try:
            fingerprint = self._identify(one)
        except ValueError:  # The scheduler will refuse it.
            return False
        return self._requests.drop_if_repeat(inflight, fingerprint)
