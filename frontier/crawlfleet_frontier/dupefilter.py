"""A run's first worker sets up its dupefilter, and takes over what persists from the run before."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from . import completeness, pending, runs
from .errors import Full, StateLost
from .run import Run
from .state import Bloom, State

_MB = 1024 * 1024
_USABLE = 0.9  # Of the free memory. The queue and the items need some.


class Setup(Struct):
    filter_by: str  # In words, what makes two requests equal.
    bloom: Bloom | None = None
    persist: bool = False  # Take over the queue and the dupefilter of the run before.


class FilterChanged(Exception):
    """The fingerprints that run `number` has stored are of another kind."""

    def __init__(self, number: int, filter_by: str) -> None:
        super().__init__(number, filter_by)
        self.number, self.filter_by = number, filter_by


def set_up(run: Run, wanted: Setup) -> State:
    """Safe to repeat. Raises `Full` where the Bloom filter does not fit."""
    state = run.snapshot().state
    if state.filter_by is None:
        state = _create(run, wanted)
    if state.filter_kind != wanted.filter_by:
        raise FilterChanged(run.number, str(state.filter_kind))
    if state.setup:
        pending.advance(run)
        return run.snapshot().state
    return state


def make_room(run: Run, wanted: Setup) -> int | None:
    """Deletes an earlier run for the Bloom filter, if that can help. Returns its number."""
    size = wanted.bloom.bits / 8 / _USABLE if wanted.bloom else 0
    if size >= run.memory().limit:
        return None
    previous, _ = _previous(run)
    return runs.give_way(run, size, keep=previous.number if previous and wanted.persist else None)


def _create(run: Run, wanted: Setup) -> State:
    arguments = msgspec.structs.asdict(wanted)
    previous, before = _previous(run)
    if previous and (wanted.persist or before.bloom):
        if wanted.persist and before.filter_kind != wanted.filter_by:
            raise FilterChanged(previous.number, str(before.filter_kind))
        while not previous.call("supersede", "update"):
            pass
        pending.advance(previous)
        runs.restore_queue(previous)
        arguments["previous"] = previous.number
        is_cut_short = completeness.shortfall(before) and completeness.has_work_left(before)
        arguments["continues"] = bool(wanted.persist and is_cut_short)
    used, limit = run.memory()
    if limit:
        arguments["room"] = max(0, limit - used) * _USABLE
    if state := run.call("set_up_dupefilter", "update", arguments):
        return msgspec.json.decode(state, type=State)
    assert wanted.bloom
    raise Full(
        f"the Bloom filter takes {wanted.bloom.bits / 8 / _MB:,.1f} MB, and Redis has room for "
        f"{arguments['room'] / _MB:,.1f} MB of it within its limit of {limit / _MB:,.0f} MB"
    )


def _previous(run: Run) -> tuple[Run | None, State]:
    """The last earlier run that a worker has joined."""
    for number in reversed(runs.numbers(run.client, run.crawl)):
        if number < run.number:
            with suppress(StateLost):  # It is being deleted.
                previous = Run(run.client, run.crawl, number)
                if (state := previous.snapshot().state).filter_by:
                    return previous, state
    return None, State()
