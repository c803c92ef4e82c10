"""Ending a run from outside, where its workers cannot or may no longer finish it."""

from typing import NamedTuple

from . import pending
from .run import Run
from .state import Outcome

DEADLINE_EXCEEDED, FORCED_STOP, QUEUE_DAMAGED = "DeadlineExceeded", "ForcedStop", "QueueDamaged"
FORCED_REASONS = DEADLINE_EXCEEDED, FORCED_STOP, QUEUE_DAMAGED
_CLOSE_REASONS = {DEADLINE_EXCEEDED: "deadline_exceeded", QUEUE_DAMAGED: "queue_damaged"}

# Long enough for a dead leader's default lease to run out, and for another worker to take over.
PATIENCE_SECONDS = 45

_CONSEQUENCE = (
    "Feeds and databases may lack items, closed() may not have run, and FLEET_NOTIFY_URL is not told of this."
)


def deadline_exceeded(seconds: int) -> Outcome:
    cause = f"The run was active for longer than activeDeadlineSeconds ({seconds})."
    return Outcome(False, DEADLINE_EXCEEDED, f"{cause} {_CONSEQUENCE}")


def forced_stop(cause: str) -> Outcome:
    return Outcome(False, FORCED_STOP, f"The run was stopped, and {cause}. {_CONSEQUENCE}")


def queue_damaged(cause: str) -> Outcome:
    advice = "Restore that file, and `crawlfleet retry` goes on with the run."
    return Outcome(False, QUEUE_DAMAGED, f"Queued requests cannot be read: {cause}. {advice} {_CONSEQUENCE}")


def cancel(run: Run) -> None:
    """Stops the run for a person. Unlike a spider's own stop, it lets a `Watchdog` end the run."""
    run.call("stop", "update", {"reason": "cancelled", "cancelled": True})


def force(run: Run, outcome: Outcome, *, overrule: bool = False) -> None:
    """Ends the run at once. A run that has ended keeps its outcome, unless `overrule` is set."""
    reason = _CLOSE_REASONS.get(outcome.reason, "cancelled")
    while not run.call("force_end", "update", {"outcome": outcome, "reason": reason, "overrule": overrule}):
        pending.advance(run)


class ClosingWorker(NamedTuple):
    name: str
    sequence: int
    lease_left: int  # Milliseconds.
    leases: int
    is_exporting: bool


class Watchdog:
    """Ends a cancelled run that no worker is finishing.

    A worker is at work while it exports, however long that takes, or while it syncs with requests in flight.
    A live lease alone shows nothing, because the heartbeat of a hung worker renews it.
    """

    def __init__(self) -> None:
        self.saw_work = False  # At the last check.
        self._sequences: dict[str, int] = {}
        self._checked_at = self._gives_up_at = float("-inf")

    def check(self, run: Run, now: float) -> None:
        """To be called every second or so while the run is `State.is_stopping`. `now` is in seconds."""
        workers = [ClosingWorker(name.decode(), *rest) for name, *rest in run.call("read_closing", "read")]
        if run.snapshot().state.store_fault:  # The leader would wait for the store without end.
            workers = [worker._replace(is_exporting=False) for worker in workers]
        if self.has_given_up(workers, now):
            force(run, forced_stop(f"no worker was seen finishing it for {PATIENCE_SECONDS} s"))

    def has_given_up(self, workers: list[ClosingWorker], now: float) -> bool:
        if now - self._checked_at > PATIENCE_SECONDS / 3:  # Time that was not watched does not count.
            self._sequences, self._gives_up_at = {}, now + PATIENCE_SECONDS
        self.saw_work = False
        for worker in workers:
            has_synced = self._sequences.get(worker.name, worker.sequence) != worker.sequence
            if worker.is_exporting or (worker.leases and has_synced):
                # A worker with a long lease syncs only three times in its length.
                patience = max(PATIENCE_SECONDS, worker.lease_left / 1000 / 2)
                self.saw_work, self._gives_up_at = True, max(self._gives_up_at, now + patience)
        self._sequences, self._checked_at = {worker.name: worker.sequence for worker in workers}, now
        return now >= self._gives_up_at
