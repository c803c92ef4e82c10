"""The state of a run, as Redis stores it in JSON. Times are Redis's, in milliseconds.

Where a field has a `name`, that is its stored name, which the Lua scripts use.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

FORMAT = 1


class HostLimits(Struct, frozen=True):
    """What the whole fleet may ask of one host."""

    concurrency: int = 8
    delay: float = 0
    jitter: float = 0  # 0.5 spreads each delay between half and one and a half times itself.
    start_delay: float | None = None  # Under AutoThrottle, the delay until one is learnt.
    obeys_robots: bool = False


class Outcome(Struct, frozen=True):
    succeeded: bool
    reason: str
    message: str = ""


class WorkerError(Struct, frozen=True):
    reason: str
    message: str


class Inbox(Struct, frozen=True):
    """The key in which a scrapy-redis producer leaves seeds."""

    key: str
    kind: Literal["list", "set", "zset"]
    wrong_kind: str | None = None  # What the key holds, where that is something else.


class Bloom(Struct, frozen=True):
    blocks: int
    block_bits: int
    hashes: int
    capacity: int  # The fingerprints that it holds at the error rate that was asked for.
    count: int = 0
    bits_set: int = 0

    @property
    def bits(self) -> int:
        return self.blocks * self.block_bits

    @property
    def error_rate(self) -> float:
        """The chance that the next new request is taken for a repeat."""
        return (self.bits_set / self.bits) ** self.hashes


class PendingSetup(Struct, frozen=True):
    """What continue_setup.lua has yet to do."""

    blocks_to_free: int
    blocks_to_make: int
    previous: int | None = None  # The run that this one takes over from.
    cursor: str | None = None  # Set while that run's queue is moved.


class Drop(Struct, frozen=True):
    """What `crawlfleet drop` has done for one regular expression."""

    in_force: bool
    changed_at: int
    removed: int  # From the queue.
    refused: int  # By workers. A link counts each time that it is found.


class Spill(Struct, frozen=True):
    """The hosts' backlogs: the requests that wait behind the heads of their queues. See lib/backlog.lua."""

    behind: int = 0  # In all backlogs.
    stored: int = 0  # Those of them that are in the store. Redis has the others.
    stored_bytes: int = 0  # Before compression.
    written: int = 0  # All that ever went to the store.
    is_aside: bool = False  # They count in `State.set_aside`, and not in `queued`.


def remark_on_drops(patterns: Iterable[str]) -> str:
    """For those that have kept requests from being fetched."""
    named = " or ".join(f"`{pattern}`" for pattern in sorted(patterns))
    return named and f"Requests that match {named} were dropped, so the run lacks their items."


class State(Struct, kw_only=True):
    format: int = FORMAT
    phase: Literal["running", "closing", "done"] = "running"
    reason: str | None = None  # Why it closes, as `closed()` is told.
    outcome: Outcome | None = field(default=None, name="verdict")  # Set with "done".
    cancelled: bool = False  # A person has stopped it.
    forced: bool = False  # It was ended from outside, and no leader finished it.
    stopped_for: str | None = None  # The reason of a stop after which `retry` has reopened it.
    error: WorkerError | None = None
    paused: bool = False
    engines_paused_by: str | None = None  # The worker on which the spider has called `engine.pause()`.
    full: bool = False  # Workers hold commits that Redis has no room for.
    seeded: bool = False  # `start()` has run to its end.
    start_cut_short: bool = False  # It has not: `retry` has set `seeded`, so that the stop holds.

    began_as: str | None = None  # A renamed crawl's earlier name, which its exported rows carry.
    started_at: int = 0
    active_at: int = 0  # The last commit or push.
    heard_at: int = 0  # The last word from any worker.
    ended_at: int | None = None

    workers: int = 0
    leader: str | None = field(default=None, name="lead")
    alone: str | None = None  # The worker that runs a suspect.

    queued: int = 0  # With the next three, and with what is in the store.
    seeds: int = 0
    delayed: int = 0
    suspects: int = 0
    set_aside: int = 0  # What a stop left in the queue, while the failures are retried. Not in `queued`.
    leased: int = 0  # With one for each of the next two, while it is set.
    applying: bool = False  # A staged commit counts, and some of its pieces are yet to be applied.
    setup: PendingSetup | None = None
    largest_request: int = 0  # In bytes, of all that the run has stored.
    # How many downloads the hosts with work can keep busy, in thousandths.
    useful_concurrency: int = field(default=0, name="width")

    pages: int = 0
    good_pages: int = 0  # Those that are not failures.
    responses: dict[str, int] = field(default_factory=dict)  # Pages by "2xx" and so on.
    items: int = 0
    duplicates: int = 0
    dropped: int = 0  # Duplicates for which a worker has yet to send `request_dropped`.
    duplicate_items: int = 0
    skipped: int = 0  # Requests for pages that an earlier run has stored.
    over_host_limit: int = 0  # Requests dropped because their host has had its most pages.
    drops: dict[str, Drop] = field(default_factory=dict)  # By their regular expressions.
    failures: int = 0
    last_failure: str | None = None
    recovered: int = 0  # Leases taken back from dead workers.

    # The settings of the worker that joined last.
    limits: HostLimits = HostLimits()
    own_limits: int = 0
    limits_digest: str | None = None
    review_cursor: str | None = None  # Set while changed limits are applied to host after host.
    idle_time: float = 0
    worker_concurrency: int = field(default=16, name="worker_width")
    inbox: Inbox | None = None
    waits_for_seeds: bool = False  # The run never ends by itself, as if it were continuous.
    single_worker: bool = False  # Only the leader takes requests.

    # The first worker's choice.
    filter_by: str | None = None
    bloom: Bloom | None = None

    # Under SCHEDULER_PERSIST, a run that was cut short and the next one are parts of one crawl.
    continues: int | None = None
    was_continued: bool = False
    has_history: bool = False  # An earlier crawl's seen set or item keys keep things out of this one.

    store: str | None = None  # The URL of the store that has the run's dataset.
    store_fault: str | None = None  # Why that takes no items now.
    spill: Spill | None = None  # Set once Redis has been too full for the queue.
    spill_fault: str | None = None  # Why queued requests cannot move to or from the store now.
    sealed_at: int | None = None  # See note_sealed.lua.

    wakeups: int = field(default=0, name="bell")  # The last entry of the wake-up stream.
    serial: int = 0
    shared_version: int = 0

    @property
    def has_pending(self) -> bool:
        """See pending.py."""
        return self.applying or self.setup is not None

    @property
    def backlog(self) -> int:
        """The queued requests that only a mover can bring to the workers."""
        return self.spill.behind if self.spill and not self.spill.is_aside else 0

    @property
    def filter_kind(self) -> str | None:
        """`filter_by`, without the mark that backlog.lua adds for workers of 0.1.0."""
        return self.filter_by and self.filter_by.partition(" (and has queued requests")[0]

    @property
    def is_sealed(self) -> bool:
        """The store has all of the run."""
        return self.ended_at is not None and self.sealed_at == self.ended_at

    @property
    def awaits_seal(self) -> bool:
        return self.store is not None and not self.is_sealed

    @property
    def idle(self) -> bool:
        return self.seeded and not self.queued and not self.leased

    @property
    def is_incremental(self) -> bool:
        """It leaves out what earlier runs have fetched or stored."""
        return self.has_history or self.skipped > 0

    @property
    def is_stopping(self) -> bool:
        return self.cancelled and self.phase == "closing"

    @property
    def notice(self) -> str | None:
        """What a user should know of a run that goes on all the same."""
        if (inbox := self.inbox) and inbox.wrong_kind:
            return (
                f"No seed is taken from {inbox.key}: it is a {inbox.wrong_kind}, and the spider reads a "
                f"{inbox.kind}. See REDIS_START_URLS_AS_SET and REDIS_START_URLS_AS_ZSET."
            )
        if (bloom := self.bloom) and bloom.count > bloom.capacity:
            return (
                f"The Bloom filter is past its capacity of {bloom.capacity:,} requests: it drops about "
                f"{100 * bloom.error_rate:.3g}% of new ones. Give the next run a larger one."
            )
        if self.engines_paused_by:
            return "The spider has called engine.pause(). No request starts until it calls unpause()."
        return None

    @property
    def drops_with_effect(self) -> list[str]:
        return [pattern for pattern, drop in self.drops.items() if drop.removed or drop.refused]

    def ending_message(self, outcome: Outcome) -> str:
        return " ".join(filter(None, (outcome.message, self.notice, remark_on_drops(self.drops_with_effect))))


class Snapshot(Struct, frozen=True):
    state: State
    now: int
    has_leader: bool
