"""What a run that makes no progress is waiting for."""

from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct, msgpack

from .run import Run
from .state import Snapshot, State
from .url_patterns import shown_host

_MORE_MEMORY = "Raise redis.memory, or your own Redis's maxmemory."
QUIET_MILLISECONDS = 5000  # A shorter time without a commit is no wait.
HOST_BACKOFF = "HostBackoff"
UNKNOWN_CAUSE = "HTTP 429, HTTP 503 or a block page"  # A worker of 0.1.0 does not say which.

_NAMED_HOSTS = 3
_START_MILLISECONDS = 60_000  # That the first worker may take to join, before it counts as missing.


class HostWait(Struct, frozen=True):
    name: str
    ends_at: float
    is_backoff: bool  # Or else it waits out its delay.
    cause: str = UNKNOWN_CAUSE

    @property
    def shown_name(self) -> str:
        return shown_host(self.name)


class Waits(Struct, frozen=True):
    workers: int = 0  # Those whose leases have not run out.
    hosts: list[HostWait] = []  # Some of those that may not be asked now.
    activities: list[str] = []  # What some workers say that they wait for, the leader first.
    next_retry_at: float | None = None

    @property
    def backoffs(self) -> list[HostWait]:
        return sorted((host for host in self.hosts if host.is_backoff), key=lambda host: host.name)


class Wait(NamedTuple):
    """The message holds times and no durations, so it stays the same for as long as the wait does."""

    reason: str
    message: str
    since: datetime


def read(run: Run) -> Waits:
    return msgpack.decode(run.call("read_waits", "read"), type=Waits)


def explain(snapshot: Snapshot, waits: Waits, *, continuous: bool = False) -> Wait | None:
    """None for a run that has ended, or that makes progress."""
    state, since = snapshot.state, snapshot.state.active_at
    if state.phase == "done":
        return None
    if state.paused and state.phase == "running":
        reason, message = "Paused", "The run is paused. `crawlfleet resume` lets it go on."
    elif state.store_fault:
        then = "Redis is full, so the workers keep their results" if state.full else "Items wait in Redis"
        return Wait("StoreUnavailable", f"{then}, because {state.store_fault}.", time_of(since))
    elif state.spill_fault and (state.full or snapshot.now - since >= QUIET_MILLISECONDS):
        then = (
            "Redis is full, and queued requests stay in it" if state.full else "Queued requests cannot move"
        )
        return Wait("StoreUnavailable", f"{then}, because {state.spill_fault}.", time_of(since))
    elif state.full and snapshot.now - since < QUIET_MILLISECONDS:
        message = f"Redis is full. Only pages that free memory are stored now. {_MORE_MEMORY}"
        if state.backlog:
            message = "Redis is full, so pages wait while queued requests spill. More memory would be faster."
        return Wait("RedisFull", message, time_of(since))
    elif state.full:
        reason, message = "RedisFull", f"Redis is full, so the workers keep their results. {_MORE_MEMORY}"
    elif (continuous or state.waits_for_seeds) and state.idle and state.phase == "running":
        reason, message = "Idle", "Nothing is queued. The run waits for pushed URLs."
    elif snapshot.now - since < QUIET_MILLISECONDS:
        return None
    elif not waits.workers:
        if state.heard_at == state.started_at and snapshot.now - state.started_at < _START_MILLISECONDS:
            return Wait("Starting", "Waiting for the first worker.", time_of(since))
        reason, message = "NoWorker", "No worker is running."
    elif state.phase == "running":
        reason, message = _why_open(state, waits, snapshot.now)
    else:
        reason, message = _why_closing(state, waits)
    return Wait(reason, f"{message} No progress since {in_words(time_of(since))}.", time_of(since))


def time_of(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds // 1000, UTC)


def in_words(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


def _why_open(state: State, waits: Waits, now: int) -> tuple[str, str]:
    if backoffs := waits.backoffs:
        named = (
            f"{host.shown_name} answered {host.cause}, so the fleet backs off until {_at(host.ends_at)}."
            for host in backoffs[:_NAMED_HOSTS]
        )
        others = " Other hosts wait too." if backoffs[_NAMED_HOSTS:] else ""
        return HOST_BACKOFF, f"{' '.join(named)}{others} More workers would not help."
    if waits.hosts and not state.leased:
        host = min(waits.hosts, key=lambda host: (host.ends_at, host.name))
        causes = "DOWNLOAD_DELAY, AutoThrottle or the Crawl-delay of its robots.txt"
        return (
            "HostDelay",
            f"The next download from {host.shown_name} is at {_at(host.ends_at)}, by {causes}.",
        )
    if state.leased:
        return _in_flight(state, waits)
    if waits.next_retry_at:
        return "RetryDelay", f"Requests wait to be retried, the first at {_at(waits.next_retry_at)}."
    if state.backlog and state.backlog == state.queued:
        return "NotLeased", (
            "The queued requests have spilled, and no worker brings them back. One of release 0.1.0 cannot."
        )
    if state.queued:
        return "NotLeased", "Requests are queued, and no worker takes them. The workers' logs may say why."
    if not state.seeded:
        return "StartRunning", "The spider's start() has not ended, and gives no new request."
    if (ends_at := state.active_at + state.idle_time) <= now:
        return (
            "Idle",
            "Nothing is queued. The run stays open if it is continuous, or spider_idle keeps it so.",
        )
    return "Idle", (
        f"Nothing is queued. The run waits for new requests until {_at(ends_at)} "
        "(SCHEDULER_IDLE_BEFORE_CLOSE), and longer if it is continuous or spider_idle keeps it open."
    )


def _why_closing(state: State, waits: Waits) -> tuple[str, str]:
    if state.leased:
        return _in_flight(state, waits)
    usual = "The workers are closing their pipelines, and then the leader calls the spider's closed()."
    return "Closing", waits.activities[0] if waits.activities else usual


def _in_flight(state: State, waits: Waits) -> tuple[str, str]:
    requests = "1 request is" if state.leased == 1 else f"{state.leased:,} requests are"
    return "SlowPage", f"{requests} in flight. {min(waits.activities, default='')}".rstrip()


def _at(milliseconds: float) -> str:
    return in_words(time_of(milliseconds))
