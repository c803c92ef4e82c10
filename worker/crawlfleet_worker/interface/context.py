"""What a feature knows of the fleet, and may ask of its worker."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from scrapy import Request
from twisted.internet.defer import Deferred

from crawlfleet_frontier import summary, warnings
from crawlfleet_frontier.messages import Child, HostFeedback, Push
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import State
from crawlfleet_store.dataset import Dataset

from ..runtime.retrying import call_redis
from ..serialization.fingerprints import Fingerprinter
from .inflight import InFlight
from .warnings import Warnings


class SyncRequests(Protocol):
    """A sync is the worker's round trip to Redis. A feature adds to its message in `before_sync`."""

    def soon(self) -> None:
        """Asks for a sync, with time to gather a batch."""

    def within(self, seconds: float) -> None:
        """Asks for a sync no later than this."""

    async def next(self) -> None:
        """Returns when Redis next answers."""

    async def now(self) -> None:
        """Returns once Redis has answered a message that was put together after this call."""


class Requests(Protocol):
    """The work that this worker holds."""

    @property
    def is_empty(self) -> bool:
        """Whether Redis has everything that this worker has done."""

    @property
    def is_settled(self) -> bool:
        """Whether every request that this worker holds has finished."""

    @property
    def unleased(self) -> int:
        """How many commits that no lease covers, such as those of `start()`, Redis has yet to get."""

    @property
    def uncommitted(self) -> int:
        """How many commits are ready, and wait for a sync."""

    @property
    def filtered(self) -> int:
        """How many repeats this worker has dropped by itself, so that Redis never counted them."""

    @property
    def oldest(self) -> InFlight | None:
        """The request that the engine has had for longest."""

    @property
    def parent(self) -> InFlight | None:
        """While the engine schedules a request: the one that it comes from."""

    def unleased_page(self, token: bytes | None = None) -> AbstractContextManager[InFlight]:
        """A page that belongs to no request. It is committed as the block ends, once for each token."""

    def find(self, response: object) -> InFlight | None:
        """The request whose callback or errback is running for this response or failure."""

    async def add_start_output(self, output: object, token: bytes) -> None:
        """Commits a request or an item of `start()`, unless a commit with this token has counted."""

    def add_push(self, response: object, push: Push) -> None:
        """Commits a push with the other output for this response."""

    def drop_if_repeat(self, parent: InFlight, fingerprint: bytes) -> bool:
        """Counts a known repeat as filtered, without its having passed the engine."""

    def drop_repeats(self, parent: InFlight, links: dict[str, bytes]) -> list[str]:
        """Of plain GETs' URLs with their fingerprints, gives the URLs that are not known. The rest count."""

    def encode_again(self, parent: InFlight, request: Request, child: Child) -> None:
        """Queues a new request as it is now, and not as it was yielded. It works until `on_page`."""

    def keep_local(self, parent: InFlight, request: Request, child: Child) -> None:
        """Makes a new request a local request. It works until `on_page`."""

    def commit_together(self) -> None:
        """From now on, commits wait until `is_settled`, and then all count in one step."""

    def give_back(self, unwanted: Callable[[InFlight], bool]) -> None:
        """Returns requests to the queue, of those that the engine has not been handed."""


class Hosts(Protocol):
    def feedback(self, name: str, *, halt: bool = False) -> HostFeedback:
        """What the next sync tells the fleet of a host. With `halt`, nothing starts there until then."""

    def delay_of(self, name: str) -> float:
        """The seconds that the fleet leaves between two downloads from a host."""


@dataclass(slots=True, eq=False)
class FleetContext:
    """The core keeps it up to date. A feature only reads it."""

    worker_name: str
    run: Run  # Its methods block, so call them through `call_redis`.
    dataset: Dataset | None  # The run's, if it has a store. Its methods block too.
    sync: SyncRequests
    requests: Requests
    hosts: Hosts
    fingerprinter: Fingerprinter
    spawn: Callable[[Coroutine[Any, Any, None]], Deferred[None]]  # An exception in it ends the worker.
    # Awaits the user's code, by name, under FLEET_STALL_SECONDS. It may wait while the condition holds.
    watch: Callable[[str, Awaitable[Any], Callable[[], bool]], Awaitable[Any]]
    warnings: Warnings

    state: State = field(default_factory=State)  # The run, as of the last sync.
    is_leader: bool = False
    is_leaving: bool = False  # The engine is closing.
    is_quitting: bool = False  # This worker is leaving a run that goes on without it.
    activity: str | None = None  # See `note_activity`.

    def warn(self, key: str, message: str) -> None:
        """Tells the user something once for the run: in the log, the summary, the status and the webhook.

        The first message of a key wins. It may be called at any time, and from any thread.
        """
        self.warnings.add(key, message)

    def note_activity(self, sentence: str | None) -> None:
        """Says what this worker is busy with, for the status of a run that makes no progress."""
        self.activity = sentence
        self.sync.soon()

    async def read_summary(self) -> summary.Summary:
        """With this worker's latest warnings."""
        await call_redis(partial(warnings.write, self.run, self.warnings.given))
        return await call_redis(partial(summary.read, self.run))
