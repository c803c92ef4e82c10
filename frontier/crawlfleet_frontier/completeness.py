"""Whether a run's items are all that its crawl gives, and where output goes that lacks some."""

from datetime import UTC, datetime

from .state import Outcome, State


def shortfall(state: State) -> str | None:
    """Why the run's items may not be all. One that its spider or a `CLOSESPIDER_*` limit closed is whole."""
    if state.outcome is None:
        return "the run has not ended"
    return shortfall_at_end(state, state.outcome)


def shortfall_at_end(state: State, outcome: Outcome) -> str | None:
    if not outcome.succeeded:
        return f"the run failed ({outcome.reason})"
    was_stopped = state.cancelled or state.stopped_for == "cancelled" or state.reason == "superseded"
    if was_stopped and has_work_left(state):
        return "the run was stopped before it had fetched every page"
    return None


def has_work_left(state: State) -> bool:
    return not state.idle or state.set_aside > 0 or state.start_cut_short or state.was_continued


def name_beside(path: str, state: State) -> str:
    """For `shop/items.jl.gz`, `shop/items.partial-20260105T120000.250.jl.gz`. The time is the run's start."""
    folder, slash, name = path.rpartition("/")
    stem, dot, endings = name.partition(".")
    start = datetime.fromtimestamp(state.started_at // 1000, UTC)
    return f"{folder}{slash}{stem}.partial-{start:%Y%m%dT%H%M%S}.{state.started_at % 1000:03}{dot}{endings}"
