"""What a worker knows of the room in Redis, and what it does when there is none."""

import logging
import math
from collections.abc import Callable, Collection
from functools import partial
from time import monotonic

from crawlfleet_frontier import runs
from crawlfleet_frontier.server import Memory

from ..interface import FleetContext, PendingCommit
from ..runtime import eventloop
from .batches import growth, needs_staging
from .page_limits import MB, PageLimits

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_MEASURE_SECONDS = 30
# A worker stops leasing while it holds so much that Redis has not taken.
_MAX_HELD_BYTES, _MAX_HELD_COMMITS = 8 * MB, 1000
# Leases cannot spill. With a store, the fleet stops leasing from a full Redis at this share of `maxmemory`.
_HELD_SHARE = 0.25
_CROWDING_SHARE = 0.1  # Leases that take more may be what keeps Redis full.
# How far past `maxmemory` workers may take Redis, to leave or to end such leases. The operator's pod has two
# thirds more.
_OVERDRAFT = 0.25


class RedisRoom:
    def __init__(self, fleet: FleetContext, set_limits: Callable[[PageLimits], None]) -> None:
        self._fleet, self._set_limits, self._memory = fleet, set_limits, Memory(0, 0)
        self._measured_at = self._refused_at = -math.inf
        self._first_lease_while_full: int | None = None
        self._margin = 0  # Beyond a staged commit's size, for what Redis was seen to need.

    @property
    def is_measure_due(self) -> bool:
        return monotonic() > self._measured_at + _MEASURE_SECONDS

    @property
    def is_full(self) -> bool:
        """Whether Redis refused a commit too lately to be asked again."""
        return monotonic() < self._refused_at + RETRY_SECONDS

    @property
    def is_behind(self) -> bool:
        """Whether Redis has refused a commit, and has not taken all of this worker's since."""
        return self._first_lease_while_full is not None

    async def measure(self) -> Memory:
        memory = self._memory = await eventloop.in_thread(self._fleet.run.memory)
        self._measured_at = monotonic()
        self._set_limits(PageLimits.for_redis(memory.limit))
        return memory

    def forget(self) -> None:
        """Redis may have restarted, with more memory."""
        self._measured_at = self._refused_at = -math.inf
        self._margin = 0

    def may_lease(self, waiting: Collection[PendingCommit]) -> bool:
        """Whether this worker can hold the results of more requests.

        What it had leased before Redis filled does not count: the requests behind those may free the room.
        """
        if (state := self._fleet.state).store and self.is_behind:
            held = sum(len(commit.lease.payload) for commit in waiting if commit.lease)
            if held * state.workers > _HELD_SHARE * self._memory.limit > 0:
                return False
        first = self._first_lease_while_full or 0
        sizes = [commit.size for commit in waiting if commit.lease and commit.lease.number >= first]
        return sum(sizes) <= _MAX_HELD_BYTES and len(sizes) <= _MAX_HELD_COMMITS

    def admits(self, batch: list[PendingCommit]) -> bool:
        """Whether it is worth sending, by the last measure. A staged commit is refused only at its end."""
        if not needs_staging(batch):
            return True
        if not self._memory.has_room(sum(map(growth, batch)) + self._margin):
            return False
        self._margin += sum(commit.size for commit in batch) // 10  # In case it is refused all the same.
        return True

    def note_taken(self, *, was_all: bool) -> None:
        self._margin = 0
        if was_all:
            self._first_lease_while_full = None

    async def note_refused(self, batch: list[PendingCommit], next_lease: int) -> None:
        """Makes room, if an earlier run of the crawl can give way."""
        if self._first_lease_while_full is None:
            self._first_lease_while_full = next_lease
            logger.warning("Redis is full. This worker keeps its results until there is room.")
        run, memory = self._fleet.run, await self.measure()
        # Redis holds a message twice while it reads it.
        size = self._margin + sum(growth(commit) + min(commit.size, 4 * MB) for commit in batch)
        if deleted := await eventloop.in_thread(partial(runs.give_way, run, size)):
            self._fleet.warn(f"deleted run {deleted}", runs.why_deleted(deleted, run.number, memory))
        self._refused_at = monotonic()

    def uncrowding(self, ready: Collection[PendingCommit]) -> list[PendingCommit]:
        """Commits to force into a Redis that is full of leases: what they give can move to the store."""
        state, (used, limit) = self._fleet.state, self._memory
        sizes = {commit: len(commit.lease.payload) for commit in ready if commit.lease}
        if not (sizes and limit and state.store) or state.store_fault or state.spill_fault:
            return []
        if state.leased * sum(sizes.values()) / len(sizes) < _CROWDING_SHARE * limit:
            return []
        room, chosen, added = (1 + _OVERDRAFT) * limit - used, list[PendingCommit](), 0
        for commit in sizes:
            share = room / state.workers if chosen else room  # The other workers do the same.
            if added + growth(commit) <= share and not needs_staging([commit]):
                chosen.append(commit)
                added += growth(commit)
        self._memory = Memory(used + added, limit)
        return chosen

    async def fit_overdraft(self, batch: list[PendingCommit]) -> None:
        """For a worker that is leaving, and cannot wait: abandons what would take Redis too far."""
        memory = await self.measure()
        if not needs_staging(batch) and memory.has_room(sum(map(growth, batch)) - _OVERDRAFT * memory.limit):
            return
        for commit in batch:
            if commit.lease and growth(commit) > 0:
                commit.abandoned = True
                self._fleet.warn(
                    "given back while full",
                    "Redis was full when a worker had to leave, so pages that it had fetched are back in "
                    "the queue. Their items are stored only if they are fetched again. "
                    "Give Redis more memory.",
                )
