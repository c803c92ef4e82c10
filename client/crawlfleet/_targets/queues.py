"""Finds the run whose queue a caller means, and drops requests from it."""

from collections.abc import Callable

from crawlfleet_frontier import drops, queued
from crawlfleet_frontier.errors import FrontierError
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.url_patterns import matcher, shown
from crawlfleet_handover.stored_queue import StoredQueue
from crawlfleet_store.dataset import Dataset

from .._errors import Error
from .._wording import Notify, counted
from .base import Target

NO_MATCH = (
    "If you expected a match, check the expression. Case and spaces count, "
    "and the ? or + of a URL needs a backslash before it."
)


def queue_of(target: Target) -> Run:
    if number := target.resting_run():
        raise Error(f"run {number} of {target.name} has ended, so it has no queue.")
    return target.run()


def stored_queue(target: Target, run: Run) -> StoredQueue:
    def dataset() -> Dataset:
        if not (store := target.store()):
            raise Error(f"a part of the queue of {target.name} is in a store. Name it with --store.")
        return store.dataset(target.name, run.number)

    return StoredQueue(run, dataset)


def drop(target: Target, regex: str, report: Notify, notify: Notify) -> int:
    """Returns how many requests it removed."""
    drops.checked(regex)
    run = queue_of(target)
    try:
        removed, in_flight = drops.drop(run, regex, _reporter(report), stored_queue(target, run))
    finally:
        target.wake()
    report(f"Removed {counted(removed, 'request')}. Run {run.number} refuses later ones that match")
    if old := queued.unguarded_workers(run):
        notify(
            f"Release 0.1.0 refuses no request, and is on {counted(old, 'worker')} of this run. "
            "Repeat the drop if such requests come back, or upgrade crawlfleet in the image."
        )
    elif in_flight:
        notify(f"Workers hold {counted(in_flight, 'more request')}. Downloads that have begun will finish")
    elif not removed:
        notify(NO_MATCH)
    return removed


def mistake_in(regex: str) -> str | None:
    """Why `drop` would refuse it."""
    try:
        drops.checked(regex)
    except FrontierError as error:
        return str(error)
    return None


def undo_drop(target: Target, regex: str) -> None:
    drops.undo(queue_of(target), regex)


def refused_among(target: Target, urls: list[str]) -> int:
    """How many of them a drop that is in force matches."""
    in_force = [matcher(regex) for regex, one in target.run().snapshot().state.drops.items() if one.in_force]
    return sum(any(matches(shown(url)) for matches in in_force) for url in urls)


def _reporter(report: Notify) -> Callable[[int], None]:
    return lambda count: report(f"{counted(count, 'queued request')} {'matches' if count == 1 else 'match'}")
