"""Does the operator's job for a local run: scales its workers, and notices a crash loop."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from crawlfleet._progress.probe import Probe, Progress
from crawlfleet._runs.reader import Reader
from crawlfleet_frontier import ending, items, pending
from crawlfleet_frontier.errors import DiskFull, Unreachable
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import Outcome, State
from crawlfleet_operator import scaling
from crawlfleet_store.errors import StoreError, Unavailable

from ..terminal import note
from .manifest import Manifest
from .storing import StoreChoice
from .worker_pool import WorkerPool

_TICK_SECONDS, _SHOW_SECONDS = 0.2, 1
_STORE_OUTAGE_SECONDS = 60
_STOPPING_OUTAGE_SECONDS = 5  # After Ctrl-C.
# Crashes in a row with no progress. A page that kills its worker costs four before it is a failure.
_MAX_CRASHES, _MAX_REPORTED_CRASHES = 10, 3


class Supervisor:
    def __init__(
        self,
        manifest: Manifest,
        run: Run,
        pool: WorkerPool,
        reader: Reader,
        store: StoreChoice,
        max_outage: float,
    ) -> None:
        self._spec, self._run, self._pool, self._reader = manifest.spec, run, pool, reader
        self._max_outage, self._probe, self._scale = max_outage, Probe(run), scaling.Scale()
        self._crashes, self._reached = 0, (0, 0, 0, 0)
        self._watchdog, self._started_at = ending.Watchdog(), time.monotonic()
        self._store, self._store_awaited_at = store, float("inf")
        self.fault: Outcome | None = None  # Why the workers cannot finish the run.

    def run_to_end(self, show: Callable[[Progress], None], interrupted: list[int]) -> bool:
        """Whether the run succeeded. The first interrupt stops it cleanly, and a second at once."""
        answered_at, shown_at, has_stopped = time.monotonic(), 0.0, False
        while len(interrupted) < 2 and not self.fault:
            try:
                if interrupted and not has_stopped:
                    ending.cancel(self._run)
                    has_stopped = True
                    with suppress(OSError):  # The terminal may be gone.
                        note("Stopping once the pages in flight are stored. Ctrl-C again stops at once.")
                if interrupted and self._store.url:
                    self._end_if_store_is_away()
                if self._reconcile().phase == "done":
                    break
                answered_at = time.monotonic()
            except Unreachable as error:
                if overdue := self._overdue():
                    show(Progress("Failed", overdue.reason, f"{overdue.message} {error}", self._run.number))
                    raise
                if isinstance(error, DiskFull):  # Redis still answers reads, and the progress tells of it.
                    answered_at = time.monotonic()
                elif time.monotonic() - answered_at > self._max_outage:
                    raise
            if answered_at - shown_at >= _SHOW_SECONDS:
                shown_at = answered_at
                with suppress(OSError, Unreachable):
                    show(self._probe.read())
            time.sleep(_TICK_SECONDS)
        self._copy_last_items(interrupted)
        progress = self._probe.read()
        if outcome := (state := self._run.snapshot().state).outcome:  # It may have yet to be sealed.
            phase = "Succeeded" if outcome.succeeded else "Failed"
            message = state.ending_message(outcome)
            progress = replace(progress, phase=phase, reason=outcome.reason, message=message)
        if self.fault:
            progress = replace(progress, phase="Failed", reason=self.fault.reason, message=self.fault.message)
        show(progress)
        return progress.phase == "Succeeded"

    def _reconcile(self) -> State:
        exits = self._pool.exits()  # First, so that the state has what they reported.
        if overdue := self._overdue():
            ending.force(self._run, overdue)
        state = self._run.snapshot().state
        if state.has_pending:
            pending.advance(self._run, _TICK_SECONDS)
        if state.is_stopping:
            self._watchdog.check(self._run, time.monotonic())
        with suppress(Unavailable):  # The workers wait for the store, and the progress tells of it.
            self._copy_items()
        if state.phase != "done":
            self._detect_crash_loop(exits, state)
        if state.phase != "done" and not self.fault:
            limits = self._spec.workers
            wanted = scaling.need(limits, state, continuous=self._spec.continuous).workers
            self._scale = scaling.rescale(self._scale, wanted, most=limits.max, now=time.monotonic())
            self._pool.scale_to(self._scale.workers, state.leader)
        return state

    def _end_if_store_is_away(self) -> None:
        """The leader would wait for it without end."""
        self._store_awaited_at = min(self._store_awaited_at, time.monotonic())
        if time.monotonic() - self._store_awaited_at >= _STOPPING_OUTAGE_SECONDS:
            self._store_awaited_at = time.monotonic()
            try:
                self._store.require_answer(self._run)
                is_away = bool(self._run.snapshot().state.store_fault)  # It may answer, and take no writes.
            except StoreError:
                is_away = True
            if is_away:
                ending.force(self._run, ending.forced_stop("its store was away"))

    def _copy_items(self) -> None:
        items.hold(self._run, self._reader.items.position)
        self._reader.refresh()
        for _ in self._reader.steps():
            pass

    def _copy_last_items(self, interrupted: list[int]) -> None:
        deadline = time.monotonic() + _STORE_OUTAGE_SECONDS
        while True:
            try:
                return self._copy_items()
            except Unavailable:
                if time.monotonic() > deadline or interrupted:
                    raise
            time.sleep(1)

    def _overdue(self) -> Outcome | None:
        seconds = self._spec.active_deadline_seconds
        if seconds and time.monotonic() - self._started_at >= seconds:
            return ending.deadline_exceeded(seconds)
        return None

    def _detect_crash_loop(self, exits: list[str], state: State) -> None:
        if (reached := (state.pages, state.items, state.failures, state.suspects)) != self._reached:
            self._crashes, self._reached = 0, reached
        if not exits:
            return
        self._crashes += 1
        error = state.error
        if error and (error.reason != "WorkerFailed" or self._crashes >= _MAX_REPORTED_CRASHES):
            self.fault = Outcome(False, error.reason, error.message)
        elif self._crashes >= _MAX_CRASHES:
            self.fault = Outcome(False, "CrashLoop", f"Workers keep dying, the last with {exits[-1]}")
