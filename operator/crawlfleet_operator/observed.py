"""All that one reconcile knows beside the Crawl itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from msgspec import Struct

from crawlfleet_frontier.memory_use import MemoryUse
from crawlfleet_frontier.state import State
from crawlfleet_frontier.summary import Summary
from crawlfleet_frontier.waits import Wait

from .crawl import Object, StorePlace
from .status import Status, Trouble


@dataclass(frozen=True)
class Access:
    """How to connect to a Crawl's Redis."""

    url: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)  # Only where the Redis is the Crawl's own.
    version: str = ""  # Changes with the URL, and tells nothing of it.
    trouble: Trouble | None = None  # Why there is no URL.


@dataclass(frozen=True)
class StoreAccess:
    """How to open the store that a Crawl's status names."""

    place: StorePlace | None = None
    url: str = ""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    version: str = ""  # Changes with the Secret, and tells nothing of it.
    trouble: Trouble | None = None


class StoreTask(Struct, frozen=True, kw_only=True):
    """Each kind claims the crawl's folder, and seals the runs that have ended in Redis.

    `attach` then gives the run its dataset. The other two, before and after a run, prune and list the runs.
    """

    kind: Literal["prepare", "attach", "settle"]
    place: StorePlace
    run: int
    checks: bool  # Whether to probe the store first.
    needs_redis: bool
    keep_runs: int | None
    occasion: str
    code_version: str | None = None


@dataclass(frozen=True)
class StoreResult:
    task: StoreTask
    trouble: Trouble | None = None
    sealed: tuple[Status, ...] = ()  # How the store's latest runs ended, oldest first.
    highest: int = 0  # Of the numbers of all its runs.


@dataclass(frozen=True)
class Pods:
    running: int = 0  # Workers.
    untroubled: int = 0  # Workers that run, or are on their way, with nothing wrong.
    lingering: int = 0  # Workers that may be fetching, with those that are being deleted.
    lost: tuple[str, ...] = ()  # Workers on a node that has stopped answering, yet to be deleted.
    unschedulable: Trouble | None = None
    worker_trouble: Trouble | None = None
    redis_trouble: Trouble | None = None


@dataclass(frozen=True)
class OwnRedis:
    """The StatefulSet, the volume claim and the pod of a Crawl's own Redis, as they are now."""

    image: str | None = None
    has_repair: bool = False  # Its pods begin by repairing a torn append-only file.
    volume_size: str | None = None  # Of a claim that is bound.
    fault: Trouble | None = None  # Why Redis cannot load its files.
    repair: str | None = None  # What this pod's repair did.


@dataclass(frozen=True)
class QueueView:
    """What a Crawl's project has to say to it."""

    trouble: Trouble | None = None  # Why its run cannot be given a place.
    position: int | None = None
    is_crowded: bool = False
    give_way_after: int = 0


@dataclass(frozen=True)
class Observed:
    access: Access = Access()
    pods: Pods = Pods()
    own_redis: OwnRedis = OwnRedis()
    state: State | None = None
    has_leader: bool = False  # Any live worker would lead.
    unreadable: Trouble | None = None  # Why there is no state.
    summary: Summary = field(default_factory=Summary)
    memory: MemoryUse | None = None
    wait: Wait | None = None  # Why the run makes no progress.
    disk_fault: str | None = None  # Why Redis takes no writes.
    rate: float = 0
    code: str | None = None  # The digest of `spider.configMap` as it is now.
    codes: dict[str, Object] = field(default_factory=dict)  # That content, and the run's copy, by digest.
    blocker: Trouble | None = None  # No worker may start.
    refusal: Trouble | None = None  # Why a child could not be applied last time.
    redis_answers: bool = False
    unsealed_runs: int | None = None  # Of those that have ended in Redis. Counted only between runs.
    found_runs: Mapping[int, State] | None = None  # All that Redis has. Read only for a restored Crawl.
    store: StoreAccess = StoreAccess()
    store_result: StoreResult | None = None
    store_fault: Trouble | None = None  # What the last two, and the run, say is wrong with the store.
    queue: QueueView = QueueView()

    @property
    def is_state_lost(self) -> bool:
        return self.unreadable is not None and self.unreadable.reason == "StateLost"

    def without_run(self) -> Self:
        """For a run that is only about to be made in Redis."""
        return replace(self, state=None, wait=None, rate=0, unsealed_runs=None)
