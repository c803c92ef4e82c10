"""The mover: it spills queued requests to the store when Redis is nearly full, and brings them back."""

import math
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from uuid import uuid4

from crawlfleet_frontier import ending, spill
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.server import Memory
from crawlfleet_frontier.spill import Sizes
from crawlfleet_frontier.state import State
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.errors import StoreError
from crawlfleet_store.queue_segments import DamagedSegment, QueueSegments, writer_of

from .stored_queue import StoredQueue

LOCK_SECONDS = 5
_FAULTY_LOCK_SECONDS = 0.001  # Enough to note the fault. Another worker may be able to reach the store.
# Shares of `maxmemory`.
LOW_MARK, HIGH_MARK = 0.6, 0.75
_LEAST_SHARE = 0.05  # A queue that cannot take more is not what fills Redis.
_HOST_BYTES = 600  # What a request costs beside its own bytes, if it is the only one of its host.
_SMALLEST_REDIS = 4 * 2**20
_REVIEW_SECONDS, _RETRY_SECONDS, _BURST_SECONDS, _LIMIT_SECONDS = 0.25, 1, 1, 30


class Mover:
    """A run may have any number, and one of them works at a time. It may be killed or frozen at any point.

    Each method blocks for a few batches at most, and returns whether there may be more to do at once. A fault
    of the store is noted in the run and waited out. One thread may refill while another spills and sweeps.

    A segment stays for `grace` seconds after its last use, for a replica that is out of touch.
    """

    def __init__(
        self, run: Run, dataset: Dataset, *, grace: float = 60, describe: Callable[[StoreError], str] = str
    ) -> None:
        self._run, self._dataset, self._grace, self._describe = run, dataset, grace, describe
        self._stored, self._holder = StoredQueue(run, lambda: dataset), uuid4().hex
        self._faults: dict[str, tuple[str, float]] = {}  # By the task, each with its time.
        self._floor = 0  # The memory that was left in use when nothing more could be spilled.
        self._host_cursor = self._review_cursor = "0"
        self._limit = 0
        self._measured_at = self._review_at = self._sweep_at = -math.inf
        self._is_spilling = self.is_holder = False

    @property
    def fault(self) -> str | None:
        return min(self._faults.copy().values(), default=(None,))[0]

    def may_spill(self, state: State) -> bool:
        """Whether `spill` and `sweep` may have work. It asks nobody, so a queue that fits costs nothing."""
        limit = self._limit if monotonic() < self._measured_at + _LIMIT_SECONDS else _SMALLEST_REDIS
        return bool(state.spill) or state.full or _is_large(state, limit)

    def step(self) -> bool:
        return any([self.refill(), self.spill(), self.sweep()])

    def refill(self) -> bool:
        return self._attempt("refill", self._refill)

    def spill(self) -> bool:
        if monotonic() >= self._measured_at + _LIMIT_SECONDS:
            self._limit, self._measured_at = self._run.memory().limit, monotonic()
        return self._attempt("spill", self._spill)

    def sweep(self) -> bool:
        if monotonic() >= self._sweep_at:
            self._sweep_at = monotonic() + self._grace / 2
            with suppress(StoreError):  # The next sweep finds the same segments.
                if (state := self._hold()) and state.spill:
                    sweep(self._run, self._dataset, self._grace)
        return False

    def release(self) -> None:
        if self.is_holder:
            self.is_holder = False
            spill.hold(self._run, self._holder, 0)

    def _hold(self) -> State | None:
        fault = self.fault
        state = spill.hold(self._run, self._holder, _FAULTY_LOCK_SECONDS if fault else LOCK_SECONDS, fault)
        self.is_holder = state is not None
        if state and not state.backlog:  # A drop has taken what could not be read.
            self._faults.pop("refill", None)
        return state

    def _attempt(self, task: str, action: Callable[[State, Memory], bool]) -> bool:
        state, (_, failed_at) = self._hold(), self._faults.get(task, ("", -math.inf))
        if not state or monotonic() < failed_at + _RETRY_SECONDS:
            return False
        try:
            has_more = action(state, self._run.memory())
        except DamagedSegment as error:
            ending.force(self._run, ending.queue_damaged(self._describe(error)))
            return False
        except StoreError as error:
            self._faults[task] = self._describe(error), monotonic()
            return False
        self._faults.pop(task, None)
        return has_more

    def _marks(self, memory: Memory) -> tuple[float, float]:
        """Where the seen set or the items take most of Redis, the marks divide what they leave."""
        floor = self._floor = min(self._floor, memory.used)
        spare = memory.limit - floor
        return max(LOW_MARK * memory.limit, floor + spare / 4), max(
            HIGH_MARK * memory.limit, floor + spare / 2
        )

    def _spill(self, state: State, memory: Memory) -> bool:
        low, high = self._marks(memory)
        is_over = state.full or memory.used > (low if self._is_spilling else high)
        self._is_spilling = is_over and _is_large(state, memory.limit)
        if not self._is_spilling:
            self._floor = memory.used if is_over else self._floor
            return False
        # Each call waits for its turn among the workers' commits, so a mover that measured Redis before every
        # batch would fall behind a fleet that keeps Redis busy.
        sizes, ends_at = Sizes.for_redis(memory.limit), monotonic() + _BURST_SECONDS
        for _ in range(max(1, int(memory.used - low) // sizes.batch)):
            if not self._spill_batch(state, sizes):
                self._is_spilling, self._floor = False, self._run.memory().used
            if not self._is_spilling or monotonic() > ends_at:
                break
        return self._is_spilling

    def _spill_batch(self, state: State, sizes: Sizes) -> bool:
        """False once nothing more can be spilled."""
        segment = self._stored.new_segment()
        cursor = spill.shorten_heads(self._run, self._host_cursor, sizes.heads, _enough_hosts(state, sizes))
        self._host_cursor = cursor or self._host_cursor
        # With no cursor, heads wait for the loose lists to go, however small the requests in those are.
        if cuts := spill.draft(self._run, segment, sizes, least_bytes=sizes.chunk if cursor else 1):
            spill.write(self._run, self._stored, segment, [(cut, cut.requests, cut.packed) for cut in cuts])
        return bool(cuts) or cursor not in ("0", None)

    def _refill(self, state: State, memory: Memory) -> bool:
        if not state.backlog:
            return False
        (low, high), sizes = self._marks(memory), Sizes.for_redis(memory.limit)
        room: spill.Room = "none"
        if not memory.limit:
            room = "plenty"
        elif not state.full and memory.used < (high + memory.limit) / 2:
            room = "plenty" if memory.used < low else "some"
        review = self._review_cursor if monotonic() >= self._review_at else None
        plan = spill.plan_refill(self._run, room, sizes.batch, _enough_hosts(state, sizes), review)
        if review:
            self._review_cursor, self._review_at = plan.cursor, monotonic() + _REVIEW_SECONDS
        if not plan.chunks:
            return plan.promoted > 0
        return spill.refill(self._run, self._stored.read(plan.chunks)) + plan.promoted > 0


def sweep(run: Run, dataset: Dataset, grace: float) -> None:
    """Deletes the segments that are used up, orphaned, or of a queue that the run did not take over."""
    segments = QueueSegments(dataset.objects, dataset.crawl)
    names = [name for name in segments.names() if writer_of(name) <= run.number]
    for batch in spill.unneeded(run, names, grace):
        segments.delete(batch)


def _enough_hosts(state: State, sizes: Sizes) -> int:
    """With fewer hosts that are ready, workers may soon have nothing to do."""
    return max(2 * state.workers * state.worker_concurrency, sizes.heads // sizes.chunk)


def _is_large(state: State, limit: int) -> bool:
    """Whether the queue may take enough of a Redis of that size to be worth spilling."""
    in_redis = state.queued - (state.spill.stored if state.spill else 0)
    return 0 < _LEAST_SHARE * limit < in_redis * (state.largest_request + _HOST_BYTES)
