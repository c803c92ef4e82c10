"""FLEET_REVALIDATE: asks a site whether an archived page still holds, and on a 304 gives the spider that."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import NamedTuple, TypeVar

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.internet.defer import DeferredSemaphore

from crawlfleet_store.archive import revisits
from crawlfleet_store.archive.earlier import EarlierResponses, Original
from crawlfleet_store.archive.exchange import Capture, Headers
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.errors import Damaged, StoreError

from ..compat.handlers import Download
from ..interface import FleetContext
from ..runtime import eventloop
from .conditions import conditions_for, confirms, may_revalidate
from .exchanges import Exchanges, answer_of, response_of

_Result = TypeVar("_Result")

_PARALLEL_READS = 4  # The worker's other threads must stay free for its syncs.
_REST_SECONDS = 60  # After the store has failed.


class Revisit(NamedTuple):
    """What the archive records in place of the response that the spider gets."""

    not_modified: Response
    conditions: Headers
    original: Capture


class Revalidation:
    """It reads a page before it asks, so whatever is wrong with the store costs no more than a download."""

    def __init__(self, crawler: Crawler, fleet: FleetContext, dataset: Dataset, exchanges: Exchanges) -> None:
        self._crawler, self._fleet, self._dataset, self._exchanges = crawler, fleet, dataset, exchanges
        self._earlier: EarlierResponses | None = None
        self._turns, self._rests_until = DeferredSemaphore(_PARALLEL_READS), 0.0

    async def prepare(self) -> None:
        self._earlier = await self._in_store(partial(EarlierResponses, self._dataset))
        for damage in self._earlier.damage if self._earlier else ():
            self._warn(Damaged(damage))

    async def download(self, request: Request, fetch: Download) -> tuple[Response, Revisit | None]:
        original = await self._original_of(request)
        if not original or not (conditions := conditions_for(request, original.exchange)):
            return await fetch(request), None
        # No middleware sees them, so they pass to no redirect or retry. Signals need this very request.
        request.headers.update(conditions)
        try:
            answer = await fetch(request)
        finally:
            for name, _ in conditions:
                del request.headers[name]
        if answer.status != 304:
            self._crawler.stats.inc_value("revalidate/modified")
            return answer, None
        if not confirms(answer, original.exchange) or not (capture := await self._lasting(original)):
            return await fetch(request), None
        self._crawler.stats.inc_value("revalidate/not_modified")
        self._crawler.stats.inc_value("revalidate/saved_bytes", len(original.exchange.body))
        whole = revisits.resolved(answer_of(answer), original.exchange)
        return response_of(whole, request), Revisit(answer, conditions, capture)

    async def _original_of(self, request: Request) -> Original | None:
        if not (self._earlier and may_revalidate(request)):
            return None
        key = self._exchanges.key_of(request)
        original = await self._in_store(partial(self._earlier.find, key.fingerprint, key.variant))
        most = request.meta.get("download_maxsize", self._crawler.settings.getint("DOWNLOAD_MAXSIZE"))
        return None if original and 0 < most < len(original.exchange.body) else original

    async def _lasting(self, original: Original) -> Capture | None:
        """Where its records stay for as long as this run does."""
        if original.is_held:
            return original.capture
        return await self._in_store(partial(original.copy_to, self._dataset))

    async def _in_store(self, action: Callable[[], _Result]) -> _Result | None:
        await eventloop.wait(self._turns.acquire())
        try:
            return await eventloop.in_thread(action) if monotonic() >= self._rests_until else None
        except StoreError as error:
            if not isinstance(error, Damaged):
                self._rests_until = monotonic() + _REST_SECONDS
            self._warn(error)
            return None
        finally:
            self._turns.release()

    def _warn(self, error: StoreError) -> None:
        self._fleet.warn(
            f"revalidation {error.reason}",
            f"FLEET_REVALIDATE cannot use some archived pages, so it downloads them again: {error}.",
        )
