"""Captures each download, so that it counts for the archive exactly when its page is committed."""

import logging
from functools import partial
from typing import Any
from weakref import WeakSet
from zlib import crc32

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.settings import Settings
from twisted.internet.defer import DeferredSemaphore

from crawlfleet_frontier.messages import Reply, Sync
from crawlfleet_frontier.scripts import binary
from crawlfleet_handover.archiving import packed
from crawlfleet_store.archive import records
from crawlfleet_store.archive.exchange import Capture
from crawlfleet_store.archive.parts import store_alone
from crawlfleet_store.errors import StoreError

from ..compat import handlers
from ..compat.robots import is_for_robots
from ..interface import Feature, FleetContext, InFlight
from ..interface.shared_values import SharedValues
from ..runtime import eventloop
from ..runtime.errors import FatalError, abort, publishable
from ..settings.components import install, installed
from ..settings.options import SettingsGroup
from .exchanges import Exchanges
from .loose import LooseSender
from .revalidation import Revalidation, Revisit

logger = logging.getLogger(__name__)

_MOST_IN_COMMIT = 256 * 1024  # Larger records go straight to the store.
_PARALLEL_WRITES = 4  # The worker's other threads must stay free for its syncs.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 5
_TOKEN_SECONDS, _TOKEN_PLACES = 86_400, 256
_NEXT_TO_DOWNLOADER = 100_000


class _Options(SettingsGroup, frozen=True):
    fleet_archive: bool = False
    fleet_revalidate: bool = False

    @property
    def reason(self) -> str | None:
        """The setting that asks for an archive."""
        return (
            "FLEET_ARCHIVE" if self.fleet_archive else "FLEET_REVALIDATE" if self.fleet_revalidate else None
        )


class MadeResponses:
    """Sees the responses that no download gave, such as those of the HTTP cache."""

    feature: "Archiving"

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Any:
        is_captured = response in self.feature.downloaded or (
            "shared" in response.flags and is_for_robots(request)
        )
        return response if is_captured else self._capture(request, response)

    async def _capture(self, request: Request, response: Response) -> Response:
        await self.feature.capture(request, response, is_made=True)
        return response


class Archiving(Feature):
    @classmethod
    def update_settings(cls, settings: Settings) -> None:
        if _Options.read(settings).reason:
            install(settings, MadeResponses, _NEXT_TO_DOWNLOADER)

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        if not (options := _Options.read(self.settings)).reason:
            raise NotConfigured
        if not fleet.dataset:
            raise FatalError(
                "InvalidSettings",
                f"{options.reason} keeps responses in a store, and this crawl has none. "
                "Give it one with spec.store in a Crawl, or else with --store or FLEET_STORE.",
            )
        self._dataset, self._exchanges = fleet.dataset, Exchanges(crawler)
        self._loose, self._tokens = LooseSender(fleet.sync), SharedValues("archive/token/")
        self._pages, self.downloaded = dict[Request, InFlight](), WeakSet[Response]()
        self._writes, self._fault, self._has_left = DeferredSemaphore(_PARALLEL_WRITES), "", False
        self._exchanges.redactor.on_issued = self._share_token
        self._revalidation = (
            Revalidation(crawler, fleet, self._dataset, self._exchanges) if options.fleet_revalidate else None
        )
        installed(crawler, MadeResponses).feature = self
        assert crawler.engine
        handlers.intercept(crawler.engine.downloader, crawler, self._download)

    async def before_join(self) -> None:
        if self._revalidation:
            await self._revalidation.prepare()

    def before_sync(self, message: Sync) -> None:
        self._loose.before_sync(message)
        self._tokens.send(message)

    def after_sync(self, message: Sync, reply: Reply) -> None:
        self._loose.after_sync(message)
        for token in self._tokens.receive(reply).values():
            self._exchanges.redactor.learn(token)

    def on_rollback(self) -> None:
        self._loose.on_rollback()

    def on_request(self, inflight: InFlight) -> None:
        assert inflight.request
        self._pages[inflight.request], inflight.page.captures = inflight, []

    def on_page(self, inflight: InFlight) -> None:
        if inflight.request:
            self._pages.pop(inflight.request, None)

    async def before_spider_closed(self, *, ends_run: bool) -> None:
        self._has_left = True  # What `spider_closed` downloads is no page's.

    async def _download(self, request: Request, fetch: handlers.Download) -> Response:
        """The download keeps its slot meanwhile, which bounds what waits for a store that is away."""
        try:
            if self._revalidation:
                response, revisit = await self._revalidation.download(request, fetch)
            else:
                response, revisit = await fetch(request), None
        except Exception as error:
            await self.capture(request, error)
            raise
        self.downloaded.add(response)
        await self.capture(request, response, revisit=revisit)
        return response

    async def capture(
        self,
        request: Request,
        result: Response | Exception,
        *,
        is_made: bool = False,
        revisit: Revisit | None = None,
    ) -> None:
        if self._has_left or request.url.startswith("data:"):
            return
        try:
            await self._keep(request, *await self._encode(request, result, is_made, revisit))
        except Exception as error:  # Scrapy would take it for a failed download.
            abort(error, self.fleet.run)

    async def _encode(
        self, request: Request, result: Response | Exception, is_made: bool, revisit: Revisit | None
    ) -> tuple[Capture, bytes]:
        result = revisit.not_modified if revisit else result
        key, exchange = self._exchanges.exchange_of(request, result, is_made=is_made)
        if revisit:
            exchange.refers_to = revisit.original
            exchange.request_headers += revisit.conditions
        if isinstance(result, Response) and exchange.body is not result.body:
            self.crawler.stats.inc_value("archive/redacted_bodies")
        encode = partial(records.encode, exchange, **key._asdict(), run=self._dataset.number)
        if len(exchange.body) <= 4 * _MOST_IN_COMMIT:
            return encode()
        await eventloop.wait(self._writes.acquire())
        try:
            return await eventloop.in_thread(encode)
        finally:
            self._writes.release()

    async def _keep(self, request: Request, capture: Capture, data: bytes) -> None:
        if request not in self._pages or len(data) > _MOST_IN_COMMIT:
            if not (stored := await self._store(capture, data)):
                return
            capture, data = stored, b""
        entry = packed(capture, data)
        if (inflight := self._pages.get(request)) and inflight.page.captures is not None:
            inflight.page.captures.append(binary(entry))
            inflight.commit.size += len(entry)
        elif not self._has_left:
            await self._loose.send(entry)

    async def _store(self, capture: Capture, data: bytes) -> Capture | None:
        """Waits out whatever is wrong with the store. None if the run is ended by force meanwhile."""
        await eventloop.wait(self._writes.acquire())
        try:
            pause = _FIRST_PAUSE_SECONDS
            while self.fleet.state.phase != "done":
                try:
                    stored = await eventloop.in_thread(partial(store_alone, self._dataset, capture, data))
                except StoreError as error:
                    if self.fleet.is_quitting:
                        raise
                    self._note_fault(publishable(f"Downloads wait to be archived, because {error}."))
                    await eventloop.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
                else:
                    self._note_fault("")
                    return stored
            return None
        finally:
            self._writes.release()

    def _note_fault(self, fault: str) -> None:
        if fault != self._fault:
            self._fault = fault
            self.fleet.note_activity(fault or None)
            logger.warning(fault or "The store takes the archive's files again")

    def _share_token(self, token: bytes) -> None:
        """The request that carries it may go to any worker."""
        self._exchanges.redactor.learn(token)
        self._tokens.write(str(crc32(token) % _TOKEN_PLACES), token, _TOKEN_SECONDS)
