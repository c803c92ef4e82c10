"""Pushes more seeds than Redis holds. Seeds never spill, but the requests that workers make of them do."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from . import staging
from .errors import Full
from .run import Run

_SEEDS_SHARE = 0.25  # Of `maxmemory`.
_PATIENCE_SECONDS = 120  # Long enough for a first worker to start.
_POLL_SECONDS = 0.25


def paced(run: Run, seeds: list[bytes], wake: Callable[[], None]) -> Iterator[int]:
    """Yields how many each batch has added. With a store, it waits for the workers to make room."""
    limit = run.memory().limit
    seed_bytes = 2 * sum(map(len, seeds)) / (len(seeds) or 1)  # An entry has its seed twice.
    is_paced = limit > 0
    for batch in staging.batches((seed, len(seed), 2) for seed in seeds):
        is_paced = is_paced and _push_in_time(run, batch, _SEEDS_SHARE * limit / (seed_bytes or 1), wake)
        if not is_paced:
            run.push(batch)
        yield len(batch)


def _push_in_time(run: Run, batch: list[bytes], most_seeds: float, wake: Callable[[], None]) -> bool:
    """Returns False, and has pushed nothing, if no room is to be expected."""
    for attempt in range(int(_PATIENCE_SECONDS / _POLL_SECONDS)):
        state = run.snapshot().state
        if not state.store or state.paused or state.phase != "running":
            break
        if state.seeds <= most_seeds:
            with suppress(Full):
                run.push(batch)
                return True
        if not attempt:
            wake()
        time.sleep(_POLL_SECONDS)
    return False
