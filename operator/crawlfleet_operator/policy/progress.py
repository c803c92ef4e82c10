"""A run's phase and counts. Only the frontier can make it `Succeeded`."""

from datetime import UTC, datetime
from operator import attrgetter

from msgspec.structs import replace

from crawlfleet_frontier.memory_use import MemoryUse
from crawlfleet_frontier.state import State
from crawlfleet_frontier.summary import Summary

from ..crawl import Spec
from ..observed import Observed
from ..status import Phase, Status

_MOST_WARNINGS = 10
_counts = attrgetter("queued", "in_flight", "pages", "items", "pages_per_second", "completion_time")


def of_run(spec: Spec, status: Status, observed: Observed, now: datetime) -> Status:
    """Where Redis cannot be read, what was known stands."""
    state, unreadable = observed.state, observed.unreadable
    if status.is_ending_unrecorded and not (state and state.forced):
        return status  # The operator's word stands, whatever workers have done since.
    if state:
        new = from_state(spec, status, state, observed.rate)
        memory = _memory(status, new, observed.memory)
        return replace(new, summary=_bounded(observed.summary), redis_memory=memory)
    status = replace(status, pages_per_second=0)
    if status.has_ended:
        return status
    if unreadable and observed.is_state_lost and status.start_time:
        reason, message = unreadable
        return replace(
            status, phase="Failed", reason=reason, message=message, completion_time=now, in_flight=0
        )
    if spec.suspend:
        return replace(status, phase="Suspended")
    if not status.run:
        return replace(status, phase="Waiting" if spec.schedule and not status.restoring else "Pending")
    return replace(status, phase="Pending") if status.phase == "Suspended" else status


def from_state(spec: Spec, status: Status, state: State, rate: float) -> Status:
    phase, outcome = _phase(spec, state), state.outcome
    return replace(
        status,
        phase=phase,
        reason=outcome.reason if outcome else "",
        message=state.ending_message(outcome) if outcome else "",
        start_time=_time(state.started_at),
        completion_time=_time(state.ended_at) if state.ended_at else None,
        active_since=None if outcome else status.active_since,
        queued=state.queued,
        in_flight=state.leased,
        pages=state.pages,
        items=state.items,
        failures=state.failures,
        pages_per_second=round(rate, 1 if rate < 10 else 0) if phase == "Running" else 0,
    )


def _memory(old: Status, new: Status, reading: MemoryUse | None) -> MemoryUse | None:
    """No two readings are alike, so one replaces another only when the status is written anyway."""
    known = old.redis_memory
    is_still = known and reading and known.limit == reading.limit and _counts(old) == _counts(new)
    return known if is_still else reading


def _bounded(summary: Summary) -> Summary:
    """The status is written every few seconds. The summary's other lists are short already."""
    if more := len(summary.warnings[_MOST_WARNINGS:]):
        rest = f"`crawlfleet watch` shows {more} more."
        return replace(summary, warnings=(*summary.warnings[:_MOST_WARNINGS], rest))
    return summary


def _phase(spec: Spec, state: State) -> Phase:
    if state.outcome:
        return "Succeeded" if state.outcome.succeeded else "Failed"
    if state.phase == "closing":
        return "Finishing"
    if spec.suspend:
        return "Suspended"
    if (spec.continuous or state.waits_for_seeds) and state.idle:
        return "Waiting"
    return "Running" if state.workers or state.seeded or state.pages else "Pending"


def _time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds // 1000, UTC)
