"""A request's path through this worker, in order: lease, download, callback, commit."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from crawlfleet_frontier.messages import Child, Lease, Push, seed_of

from ..compat.engine import Engine, Output
from ..interface import UNREADABLE, InFlight, PendingCommit, Warnings
from ..runtime import eventloop
from ..runtime.errors import Guard, describe
from ..serialization.fingerprints import Fingerprinter, digest
from ..serialization.requests import RequestCodec
from ..serialization.seeds import requests_from_seed
from ..serialization.tokens import Tokens
from .callback_output import CallbackOutput
from .download_slots import DownloadSlots
from .hooks import Hooks
from .page_limits import PageLimits
from .time_limit import TimeLimit
from .watchdog import Call


class RequestFlow:
    def __init__(
        self,
        crawler: Crawler,
        fingerprinter: Fingerprinter,
        slots: DownloadSlots,
        hooks: Hooks,
        guard: Guard,
        sync_soon: Callable[[], None],
        warnings: Warnings,
    ) -> None:
        assert crawler.spider
        self._spider, self._engine, self._codec = (
            crawler.spider,
            Engine(crawler),
            RequestCodec(crawler.spider),
        )
        self._slots, self._hooks, self._guard, self._sync_soon = slots, hooks, guard, sync_soon
        self._output = CallbackOutput(
            crawler.settings, fingerprinter, self._codec, hooks, self._run_locally, warnings
        )
        self._concurrent_items = crawler.settings.getint("CONCURRENT_ITEMS")

        self.leased: dict[int, PendingCommit] = {}
        self.unleased = 0
        self.ready: deque[PendingCommit] = deque()  # Whole, and not yet acknowledged by Redis.
        self.commits_together = False
        self._by_request: dict[Request, InFlight] = {}
        self._by_result: dict[int, InFlight] = {}  # Signals name a response; a Failure is not hashable.
        self._parent: InFlight | None = None  # Whose child the scheduler's next request is.
        # Every worker opens the spider, but what it asks for meanwhile must count once.
        self._opening: Tokens | None = Tokens(b"open")

        self.time_limit = TimeLimit(crawler, self._page_of, warnings)
        self._engine.on_download(slots.acquire, slots.release)
        self._engine.on_request(self._downloaded)
        self._engine.on_output(self._consume)
        crawler.signals.connect(self._item_scraped, signals.item_scraped)
        crawler.signals.connect(self._failed, signals.item_error)
        crawler.signals.connect(self._failed, signals.spider_error)

    # 1. Lease. A sync has brought a request, which waits for a download slot.

    def accept(self, lease: Lease) -> None:
        commit = self.leased[lease.number] = PendingCommit(lease)
        inflight = commit.add(host=lease.host)
        try:
            if lease.host is None:
                inflight.is_start = True
                for request in requests_from_seed(self._spider, seed_of(lease.payload)):
                    self._schedule(inflight, request)
            else:
                inflight.request, inflight.stored = self._codec.decode(lease.payload)
        except Exception as error:
            kind = "bad seed" if lease.host is None else UNREADABLE
            inflight.error = f"{kind}: {describe(error)}"
        if inflight.request and not self._hooks.all_admit(inflight, inflight.request):
            inflight.request = None
        if inflight.request is None:
            self._finish(inflight)
        else:
            self._slots.add(inflight)

    # 2. Download. The engine takes the request from the scheduler, and comes back with a result.

    def next_request(self) -> Request | None:
        inflight = self._slots.next_to_start()
        if inflight is None or inflight.request is None:
            return None
        for hook in self._hooks.on_request:
            self._guard.call(hook, inflight)
        inflight.chose_slot = "download_slot" in inflight.request.meta
        self._by_request[inflight.request] = inflight
        return inflight.request

    def _downloaded(self, request: Request, result: Any) -> Callable[[], None]:
        """Returns what the engine calls when the callback and the pipelines are done."""
        self._slots.note_answered(request)
        inflight = self._by_result[id(result)] = self._by_request[request]
        inflight.result = result
        if isinstance(result, Response):
            inflight.page.status = result.status
        elif isinstance(result, Request):  # The engine schedules it, and is done, before anything else runs.
            self._parent = inflight

        def done() -> None:
            if isinstance(result, Request):
                self._parent = None
            del self._by_request[request]
            self._by_result.pop(id(result), None)
            self._guard.call(self._finish, inflight)

        return done

    # 3. Callback. Its requests go through the scheduler and its items through the pipelines, into its page.

    async def _consume(self, output: Output, request: Request, response: Any) -> None:
        """As Scrapy's scraper does, but with tasks for items alone, and each child tied to its parent."""
        call = self.time_limit.callback_output(self._by_request[request])
        in_pipelines: deque[Deferred[Any]] = deque()
        try:
            await self.time_limit.wait(call, self._read(output, request, response, call, in_pipelines))
        except Exception:
            self._engine.report_spider_error(request, response)
        for deferred in in_pipelines:
            await eventloop.wait(deferred)

    async def _read(
        self, output: Output, request: Request, response: Any, call: Call, in_pipelines: deque[Deferred[Any]]
    ) -> None:
        inflight = self._by_request[request]
        outputs = output if isinstance(output, AsyncIterator) else as_async_generator(output)
        while True:
            self.time_limit.check(call)
            try:
                one = await anext(outputs)
            except StopAsyncIteration:
                break
            except Exception:
                self._engine.report_spider_error(request, response)
                continue
            if isinstance(one, Request):
                self._schedule(inflight, one)
            elif one is not None:
                in_pipelines.append(self._engine.process_item(one, request, response))
                if len(in_pipelines) >= self._concurrent_items:
                    call.may_wait = True  # The pipelines have their own time.
                    await eventloop.wait(in_pipelines.popleft())
                    call.may_wait = False
            inflight.has_output |= one is not None

    def _schedule(self, parent: InFlight, request: Request) -> None:
        """Sends a request through the engine's signals, which lead to `enqueue_request`."""
        outer, self._parent = self._parent, parent
        try:
            self._engine.crawl(request)
        finally:
            self._parent = outer

    def enqueue_request(self, request: Request) -> bool:
        """False for a repeat that this worker knows of. It never raises: Scrapy would only log that."""
        token = self._opening.next_for(request) if self._opening else None
        parent = self._parent or self._open_unleased(token)
        is_taken = self._guard.call(self._output.add_request, parent, request)
        if parent is not self._parent:
            self._finish(parent)
        return is_taken

    def _run_locally(self, inflight: InFlight) -> None:
        self._slots.add(inflight)
        self._sync_soon()

    def _item_scraped(self, item: Any, response: Any) -> None:
        self._add_output(response, self._output.add_item, item)

    def add_push(self, response: object, push: Push) -> None:
        self._add_output(response, self._output.add_push, push)

    def _add_output(self, response: object, add: Callable[[InFlight, Any], None], output: Any) -> None:
        if source := self.find(response):
            self._guard.call(add, source, output)
        else:
            self._guard.call(add, source := self._open_unleased(), output)
            self._finish(source)

    def _failed(self, failure: Failure, response: Any) -> None:
        if (inflight := self.find(response)) and failure.value:
            inflight.error = inflight.error or describe(failure.value)

    @property
    def parent(self) -> InFlight | None:
        return self._parent

    @property
    def oldest(self) -> InFlight | None:
        return next(iter(self._by_request.values()), None)

    def find(self, response: object) -> InFlight | None:
        return self._by_result.get(id(response))

    def _page_of(self, subject: object) -> InFlight | None:
        if isinstance(subject, Request):
            return self._by_request.get(subject)
        return None if subject is None else self.find(subject)

    def drop_if_repeat(self, parent: InFlight, fingerprint: bytes) -> bool:
        return self._output.drop_if_repeat(parent, fingerprint)

    def drop_repeats(self, parent: InFlight, links: dict[str, bytes]) -> list[str]:
        return self._output.drop_repeats(parent, links)

    def encode_again(self, parent: InFlight, request: Request, child: Child) -> None:
        self._output.encode_again(parent, request, child)

    def keep_local(self, parent: InFlight, request: Request, child: Child) -> None:
        self._output.keep_local(parent, request, child)

    def set_limits(self, limits: PageLimits) -> None:
        self._output.limits = limits

    # 4. Commit. The page is whole, and waits in `ready` until Redis has acknowledged it.

    def _finish(self, inflight: InFlight) -> None:
        for hook in self._hooks.on_page:
            hook(inflight)
        self._count_down(inflight.commit)

    def _count_down(self, commit: PendingCommit) -> None:
        commit.unfinished -= 1
        if not commit.unfinished:
            self.ready.append(commit)
            self._sync_soon()

    def commit_together(self) -> None:
        self.commits_together = True

    def acknowledge(self, batch: list[PendingCommit], counted: Iterable[PendingCommit]) -> None:
        """Redis has taken a batch of `ready`. Those in `counted` it has stored."""
        for commit in counted:
            self._output.seen.add(commit.fingerprints)
        for commit in batch:
            self.ready.remove(commit)
            if lease := commit.lease:
                del self.leased[lease.number]
            else:
                self.unleased -= 1

    # Output that no lease covers comes from `start()` or a signal handler. It counts once for each token.

    async def add_start_output(self, output: object, token: bytes) -> None:
        inflight = self._open_unleased(token)
        inflight.is_start = True
        if isinstance(output, Request):
            self._schedule(inflight, output)
        else:
            self._by_result[id(None)] = inflight
            await eventloop.wait(self._engine.process_item(output, None, None))
            self._by_result.pop(id(None), None)
        self._finish(inflight)

    def note_opened(self) -> None:
        self._opening = None

    @contextmanager
    def unleased_page(self, token: bytes | None = None) -> Iterator[InFlight]:
        inflight = self._open_unleased(token)
        try:
            yield inflight
        finally:
            self._guard.call(self._finish, inflight)

    def _open_unleased(self, token: bytes | None = None) -> InFlight:
        self.unleased += 1
        return PendingCommit(token=digest(token or uuid4().bytes)).add()

    # Leaving the path early. An abandoned lease goes back to the queue, and nothing of it is stored.

    def give_back(self, unwanted: Callable[[InFlight], bool] = lambda _: True) -> None:
        for inflight in self._slots.withdraw(unwanted):
            inflight.commit.abandoned = True
            self._count_down(inflight.commit)

    def give_back_waiting(self) -> None:
        """Also gives up what waits in the downloader: its host's back-off may last for minutes."""

        def abandon(request: Request) -> bool:
            if inflight := self._by_request.get(request):
                inflight.commit.abandoned = True
            return inflight is not None

        self._slots.cancel_waiting(abandon)

    def distrust_cache(self) -> None:
        self._output.seen.clear()

    def keep_only(self, leases: Container[int], *, rolled_back: bool) -> None:
        """After a rejoin, abandons each commit whose lease has ended: it is stored, or another worker's.

        After a rollback it also abandons those that trusted the seen cache, which may have filtered links by
        fingerprints that Redis has lost. A commit under a token stays, since Redis takes each token once.
        """
        for number, commit in self.leased.items():
            commit.abandoned |= number not in leases or (rolled_back and commit.trusts_cache)
        self.give_back(lambda inflight: inflight.commit.abandoned)

    # Counts

    @property
    def is_empty(self) -> bool:
        return not self.leased and not self.unleased

    @property
    def is_settled(self) -> bool:
        return len(self.ready) == len(self.leased) + self.unleased

    @property
    def uncommitted(self) -> int:
        return len(self.ready)

    @property
    def filtered(self) -> int:
        return self._output.filtered
