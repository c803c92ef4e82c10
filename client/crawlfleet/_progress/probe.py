"""How far a run has come."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from crawlfleet_frontier import journal, memory_use, summary, waits
from crawlfleet_frontier.busiest import BusiestHosts, HostLoad
from crawlfleet_frontier.memory_use import MemoryUse
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import Outcome, Snapshot, State
from crawlfleet_frontier.summary import Summary

from .stalls import Stall, stall_of

_LATEST_ERRORS = 5


@dataclass
class Progress:
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    run: int = 0
    workers: int = 0
    queued: int = 0
    in_flight: int = 0
    pages: int = 0
    items: int = 0
    failures: int = 0
    hosts: list[HostLoad] = field(default_factory=list)
    errors: list[journal.Entry] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    memory: MemoryUse | None = field(default=None, compare=False)  # It never stands still.

    @property
    def backlog(self) -> int:
        return self.queued + self.in_flight


class Probe:
    """Reads a run's progress from Redis, again and again."""

    def __init__(self, run: Run) -> None:
        self.run, self._hosts = run, BusiestHosts(run)

    def read(self) -> Progress:
        state = (snapshot := self.run.snapshot()).state
        waiting = waits.Waits() if state.phase == "done" else waits.read(self.run)
        return Progress(
            *diagnosis(self.run, snapshot, waiting),
            run=self.run.number,
            workers=state.workers,
            queued=state.queued,
            in_flight=state.leased,
            pages=state.pages,
            items=state.items,
            failures=state.failures,
            hosts=self._hosts.read(),
            errors=journal.read(self.run, _LATEST_ERRORS),
            summary=summary.read(self.run, waiting),
            memory=memory_use.read(self.run),
        )


def diagnosis(run: Run, snapshot: Snapshot, waiting: waits.Waits) -> tuple[str, str, str]:
    """The phase, and a reason and a message for how the run has ended or what it waits for."""
    state, stall = snapshot.state, stall_of(run, snapshot)
    cause = stall or _ending(state) or state.error or waits.explain(snapshot, waiting)
    phase = "Stalled" if stall else phase_in(state)
    return (phase, cause.reason, cause.message) if cause else (phase, "", "")


def _ending(state: State) -> Outcome | Stall | None:
    if state.outcome and state.awaits_seal:
        return Stall(
            "NotSealed", "The store lacks the run's end. If no worker is left, `crawlfleet stop` seals it."
        )
    return state.outcome and replace(state.outcome, message=state.ending_message(state.outcome))


def phase_in(state: State) -> str:
    """With a store, a run has ended only once it is sealed."""
    if state.outcome and not state.awaits_seal:
        return "Succeeded" if state.outcome.succeeded else "Failed"
    if state.phase != "running":
        return "Finishing"
    return "Suspended" if state.paused else "Running"
