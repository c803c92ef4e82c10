"""Reads a Crawl's run from Redis, and begins, pauses or ends it as the Crawl says. Every method blocks."""

from collections import deque
from contextlib import suppress
from time import monotonic

from crawlfleet_frontier import directory, ending, memory_use, pending, runs, server, summary, waits
from crawlfleet_frontier.errors import FrontierError, StateLost, Unreachable
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import Outcome, State
from crawlfleet_handover import sealing

from ..resource import Crawl
from ..status import Status, Trouble
from . import restored_redis

_TIMEOUT_SECONDS = 4
_RATE_READINGS = 6
_PENDING_SECONDS = 0.1


class RunReader:
    def __init__(self) -> None:
        self.state: State | None = None
        self.has_leader = False
        self._watchdog = ending.Watchdog()
        self.summary = summary.Summary()
        self.wait: waits.Wait | None = None
        self.memory = memory_use.MemoryUse()
        self.disk_fault: str | None = None
        self.unsealed_runs: int | None = None
        self._is_named = False
        self.found_runs: dict[int, State] | None = None
        self._url: str | None = None
        self._client: server.Client | None = None
        self._readings: deque[tuple[float, int]] = deque(maxlen=_RATE_READINGS)

    @property
    def rate(self) -> float:
        """Pages a second, over the last readings."""
        if len(self._readings) < 2:
            return 0
        (start, first), (end, last) = self._readings[0], self._readings[-1]
        return max(0, last - first) / (end - start)

    def read(self, url: str, crawl: Crawl) -> Trouble | None:
        """Sets `state`, or says why not."""
        had_client = self._client is not None
        try:
            self._read(url, crawl)
        except FrontierError as error:
            self.close()
            if had_client:  # Its connection may be older than this Redis.
                return self.read(url, crawl)
            self.state = None
            return _trouble(error)
        return None

    def end(self, crawl: Crawl, outcome: Outcome) -> bool:
        """Returns whether Redis took the ending. It overrules one that the status has not told."""
        if self._client and self.state:
            with suppress(FrontierError):
                run = Run(self._client, crawl.metadata.uid, crawl.status.run)
                ending.force(run, outcome, overrule=crawl.status.has_ended or bool(self.state.outcome))
                return True
        return False

    def forget(self) -> None:
        """For a Redis that sleeps."""
        self.close()
        self.state, self.wait, self.disk_fault = None, None, None

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client, self._is_named = None, False

    def _read(self, url: str, crawl: Crawl) -> None:
        if url != self._url:
            self.close()
        self._url, self.disk_fault, self.unsealed_runs, self.found_runs = url, None, None, None
        is_new_server = self._client is None
        self._client = self._client or server.connect(url, timeout=_TIMEOUT_SECONDS)
        status, run = crawl.status, Run(self._client, crawl.metadata.uid, crawl.status.run)
        is_own = not crawl.spec.redis.url_from
        # Without either sign of earlier runs, keys under another UID are leftovers on a reused volume.
        has_runs = status.restoring or status.start_time
        if is_own and is_new_server and has_runs and not (status.store or crawl.spec.store):
            restored_redis.take_over(run)
        if status.restoring:
            self.found_runs = restored_redis.states(self._client, run.crawl)
        if not status.run:
            return
        self.disk_fault = run.disk_fault()
        if not status.start_time:
            self._readings.clear()
            self._watchdog = ending.Watchdog()
            _end_earlier_runs(run, status)
        if status.store and status.has_ended:
            self.unsealed_runs = len(sealing.unsealed(run.client, run.crawl))
        if not status.start_time:
            if status.awaits_store or (status.store and status.store.owner != crawl.metadata.uid):
                self.state, self.wait = None, None
                return
            if is_own and status.store:
                restored_redis.take_over(run, only_sealed=True)
            runs.begin(run)
        snapshot = run.snapshot()
        state, self.has_leader = snapshot.state, snapshot.has_leader
        if state.has_pending and not self.disk_fault:  # Only workers of 0.1.0 may be left, and they cannot.
            pending.advance(run, _PENDING_SECONDS)
        if not self._is_named:
            self._name(run, crawl)
        if state.is_stopping:
            self._watchdog.check(run, monotonic())
        if state.paused != crawl.spec.suspend:
            run.set_paused(crawl.spec.suspend)
        waiting = waits.Waits() if state.phase == "done" else waits.read(run)
        self.summary = summary.read(run, waiting)
        self.wait = waits.explain(snapshot, waiting, continuous=crawl.spec.continuous)
        self.state, self.memory = state, memory_use.read(run)
        self._readings.append((monotonic(), state.pages))

    def _name(self, run: Run, crawl: Crawl) -> None:
        with suppress(FrontierError):  # A Redis that is full is still read.
            metadata = crawl.metadata
            directory.record(run.client, directory.Entry(run.crawl, metadata.namespace, metadata.name))
            self._is_named = True


def _end_earlier_runs(run: Run, status: Status) -> None:
    """The operator may have ended them, and gone on, while Redis was away."""
    for past in status.runs:
        if past.run < run.number and past.reason in ending.FORCED_REASONS:
            outcome = Outcome(False, past.reason, "The operator ended the run while Redis was away.")
            with suppress(StateLost):
                ending.force(Run(run.client, run.crawl, past.run), outcome, overrule=True)


def _trouble(error: FrontierError) -> Trouble:
    if isinstance(error, StateLost):
        message = "Redis has lost this run's queue and items. `crawlfleet rerun` starts a new run."
        return Trouble("StateLost", message)
    return Trouble("RedisUnreachable" if isinstance(error, Unreachable) else "RedisUnsuitable", str(error))
