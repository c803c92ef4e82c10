"""A run's queue on one screen."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from crawlfleet_frontier import queued
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.spill import Stored
from crawlfleet_frontier.summary import DropCount, drop_counts
from crawlfleet_frontier.url_patterns import matcher

from .._records import QueuedRequest
from .grouping import Group, grouped

_EXAMPLES = 10


@dataclass(frozen=True)
class Overview:
    run: int
    is_open: bool  # The run takes drops.
    queued: int  # With those that are set aside.
    matching: int  # All of those, without a regular expression.
    is_estimate: bool  # Of `matching`.
    sampled: int | None  # The requests that the groups are made from, if those are not all.
    groups: list[Group]
    examples: list[str]  # Some URLs that match, from all over the queue.
    all_in_flight: int
    in_flight: int  # Of those that match. An endless chain has its one request here, and none in the queue.
    in_flight_groups: list[Group]
    drops: tuple[DropCount, ...]
    unguarded_workers: int


def requests(run: Run, stored: Stored, regex: str | None) -> Iterator[QueuedRequest]:
    return (QueuedRequest(*one[:3]) for one in _matching(queued.walk(run, stored), regex))


def overview(run: Run, stored: Stored, regex: str | None = None, *, exact: bool = False) -> Overview:
    """With `exact` it reads the whole queue to count, and otherwise a sample."""
    state = run.snapshot().state
    total = state.queued + (0 if state.phase == "done" else state.set_aside)
    if exact:
        matching, shown = _drawn(_matching(queued.walk(run, stored), regex))
        is_sample = matching > len(shown)
    else:
        sample = queued.sample(run, stored)
        is_sample = any(one.weight > 1 for one in sample)
        shown = list(_matching(sample, regex))
        matching = round(sum(one.weight for one in shown)) if regex or not is_sample else total
    held = list(_matching(islice(queued.in_flight(run), queued.SAMPLE_SIZE), regex))
    groups = grouped((one.url, one.weight) for one in shown)
    is_estimate = is_sample and bool(regex) and not exact
    return Overview(
        run=run.number,
        is_open=state.phase == "running",
        queued=total,
        matching=_roughly(matching) if is_estimate else matching,
        is_estimate=is_estimate,
        sampled=len(shown) if is_sample else None,
        groups=[replace(one, requests=_roughly(one.requests)) for one in groups] if is_sample else groups,
        examples=[one.url for one in shown[:: len(shown) // _EXAMPLES or 1][:_EXAMPLES]],
        all_in_flight=state.leased,
        in_flight=len(held),
        in_flight_groups=grouped((one.url, 1) for one in held),
        drops=drop_counts(state.drops),
        unguarded_workers=queued.unguarded_workers(run),
    )


def _roughly(count: int) -> int:
    """A sample gives no more than two digits."""
    return round(count, 2 - len(str(count)))


def _matching(found: Iterable[queued.Request], regex: str | None) -> Iterator[queued.Request]:
    matches = matcher(regex) if regex else None
    return (one for one in found if not matches or matches(one.url))


def _drawn(found: Iterable[queued.Request]) -> tuple[int, list[queued.Request]]:
    """How many there are, and a fair sample of them."""
    count, kept = 0, list[queued.Request]()
    for count, one in enumerate(found, 1):
        if count <= queued.SAMPLE_SIZE:
            kept.append(one)
        elif (place := int(random.random() * count)) < queued.SAMPLE_SIZE:
            kept[place] = one
    return count, [one._replace(weight=count / len(kept)) for one in kept]
