"""A Crawl's status. It is all that the operator remembers, so a restart loses nothing."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from crawlfleet_frontier.ending import FORCED_REASONS
from crawlfleet_frontier.memory_use import MemoryUse
from crawlfleet_frontier.summary import Summary

from .crawl import Object, Spider, StorePlace
from .project import Code, Defaults

Phase = Literal["Pending", "Queued", "Running", "Waiting", "Suspended", "Finishing", "Succeeded", "Failed"]

KEPT_VERSIONS = 10  # Of a project's code.
LISTED_RUNS = 30  # Of those in a store.
REDIS_LOG_TORN, REDIS_VOLUME_UNREADABLE = "RedisLogTorn", "RedisVolumeUnreadable"
# These two are progress, and need nobody's help.
STORE_STARTING, WAITING_FOR_NODE = "StoreStarting", "WaitingForNode"


class Trouble(NamedTuple):
    """Something that a person may have to put right."""

    reason: str
    message: str


def condition_of(subject: Object, kind: str, status: str) -> Trouble | None:
    """The cause of a condition that has that status, in any object as the API server returns it."""
    for one in subject.get("status", {}).get("conditions", []):
        if (one["type"], one["status"]) == (kind, status):
            return Trouble(one.get("reason", kind), one.get("message", ""))
    return None


class Condition(Struct, rename="camel", frozen=True):
    type: str
    status: Literal["True", "False"]
    reason: str
    message: str
    last_transition_time: datetime
    observed_generation: int


class Pinned(Struct, frozen=True, omit_defaults=True):
    """What a run's queued requests depend on."""

    rules: Object | None = None
    spider: Spider | None = None
    code: str | None = None  # A digest of `spider.configMap`.
    bundle: str | None = None


class PinnedStore(Struct, rename="camel", frozen=True, omit_defaults=True):
    """The store that has the Crawl's datasets. With no `url`, it is the namespace's own."""

    url: str | None = None
    secret_name: str | None = None
    key_version: str = ""  # Changes with the Secret, and tells nothing of it.
    owner: str = ""  # The Crawl's UID, once its folder in the store is its own.
    checked_run: int = 0  # The last run that was cleared to begin.
    code_version: str | None = None  # As the run's manifest has it.
    settled: str = ""  # Set between runs, once all are sealed, pruned and listed: a digest of what asked.

    @property
    def place(self) -> StorePlace:
        return StorePlace(self.url, self.secret_name)


class Turn(Struct, rename="camel", frozen=True, omit_defaults=True):
    """A run in its project's queue. With both times, it waits anew while its last workers leave."""

    project: str
    queued_at: datetime | None = None
    position: int | None = None
    admitted_at: datetime | None = None  # While it is set, the run counts toward the project's cap.
    progress_at: datetime | None = None
    gave_way: bool = False
    active_seconds: int = 0  # What the deadline had counted when the run began to wait.


class PastRun(Struct, rename="camel", frozen=True, omit_defaults=True, kw_only=True):
    run: int
    phase: Phase
    reason: str
    start_time: datetime | None = None  # A run may end before it begins, and the API server drops a null.
    completion_time: datetime | None = None
    pages: int
    items: int
    failures: int
    code_version: str | None = None


class Status(Struct, rename="camel", frozen=True, kw_only=True):
    observed_generation: int = -1
    phase: Phase = "Pending"
    reason: str = ""
    message: str = ""
    run: int = 0
    requested_run: int = 0  # The lowest `spec.run` since the run began.
    start_time: datetime | None = None  # Set once Redis has the run: from then on, its absence is a loss.
    completion_time: datetime | None = None
    active_since: datetime | None = None  # The deadline counts from here. Kept until Redis has the ending.
    workers: int = 0
    desired_workers: int = 0
    limited_by: str = ""
    queued: int = 0
    in_flight: int = 0
    pages: int = 0
    items: int = 0
    failures: int = 0
    pages_per_second: float = 0
    waiting_since: datetime | None = None  # Set while `reason` says what a sound run waits for.
    summary: Summary = Summary()
    redis_memory: MemoryUse | None = None
    schedule: str = ""  # The schedule and zone that the next field was worked out from.
    next_schedule_time: datetime | None = None
    pinned: Pinned | None = None
    spec_digests: dict[str, str] = {}  # Of each part of the spec that shapes the items, as the run took it.
    restoring: bool = False  # The Crawl has come from a backup, and its runs are yet to be looked for.
    inherited: Defaults | None = None  # So a run needs nothing more of its project, which may be deleted.
    code_version: str | None = None
    turn: Turn | None = None
    store: PinnedStore | None = None
    sealed: bool = False  # The store has all of the run.
    redis_asleep: bool = False
    redis_repair: str | None = None  # What the last repair of its append-only file did.
    wake_request: str | None = None  # The last value of the wake-redis annotation that was served.
    awake_until: datetime | None = None
    runs: tuple[PastRun, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_ending_unrecorded(self) -> bool:
        """The operator has ended the run, and Redis does not say so yet."""
        return self.has_ended and self.reason in FORCED_REASONS and self.active_since is not None

    @property
    def is_between_runs(self) -> bool:
        return self.has_ended or not self.run

    @property
    def has_turn(self) -> bool:
        """The run holds a place in its project, and is not giving it up."""
        return bool(self.turn and self.turn.progress_at)

    @property
    def awaits_store(self) -> bool:
        """The run is not in Redis, and its number may yet be raised above the store's."""
        return bool(self.store and self.run and self.store.checked_run != self.run and not self.start_time)

    @property
    def store_fault(self) -> Trouble | None:
        failing = self.condition("StoreReady", "False")
        return Trouble(failing.reason, failing.message) if failing else None

    @property
    def is_stalled(self) -> bool:
        return self.condition("Stalled", "True") is not None

    @property
    def is_held_up(self) -> bool:
        """By a fault, or by a wait that may yet prove to be one."""
        waiting = self.condition("Reconciling", "True")
        return self.is_stalled or bool(waiting and waiting.reason in (WAITING_FOR_NODE, "RedisUnreachable"))

    def condition(self, kind: str, status: str) -> Condition | None:
        return next((one for one in self.conditions if (one.type, one.status) == (kind, status)), None)


class Version(Struct, rename="camel", frozen=True):
    version: str
    code: Code
    deployed_at: datetime


class ProjectStatus(Struct, rename="camel", frozen=True, kw_only=True):
    observed_generation: int = -1
    reason: str = ""
    message: str = ""
    crawls: int = 0
    running: int = 0
    queued: int = 0
    failed: int = 0
    code_version: str | None = None
    versions: tuple[Version, ...] = ()  # Oldest first.
    conditions: tuple[Condition, ...] = ()
