"""Chooses two runs of a crawl and their key, and compares their items."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from .._errors import NoSuchRun
from .._faults import each_translated
from .._records import Change, Diff
from .._runs.batches import OnRead, batches
from .._runs.source import Source
from .._targets.base import Target
from .._wording import listed
from .comparing import Comparison
from .doubts import doubt_of


def diff(
    target: Target,
    old: int | None,
    new: int | None,
    key: Sequence[str] = (),
    ignore: Sequence[str] = (),
    on_read: OnRead | None = None,
) -> Diff:
    """By default, the latest run that has ended, against the one before it."""
    after = target.source(last_ended(target) if new is None else new)
    before = target.source(last_ended(target, _first_part(target, after)) if old is None else old)
    checks = before.checks(), after.checks()
    is_chosen, key = bool(key), list(key or checks[1].item_key or checks[0].item_key)
    doubts = {
        change: f"Run {run.number} {doubt}"
        for change, run, its_checks in (("added", before, checks[0]), ("removed", after, checks[1]))
        if (doubt := doubt_of(run, its_checks, with_gates=True))
    }
    meanings = {"added": "may have been on the site before", "removed": "may still be on the site"}
    notes = [
        f'{doubt}, so an item that is "{change}" {meanings[change]}.' for change, doubt in doubts.items()
    ]

    def changes() -> Iterator[Change]:
        for one in comparison:
            yield replace(one, doubt=doubts[one.change]) if one.change in doubts else one
        notes.extend(comparison.notes)

    sides = texts(target, before, on_read), texts(target, after, on_read)
    comparison = Comparison(*sides, key, ignore, needs_key=is_chosen)
    totals = comparison.counts, comparison.changed_fields
    return Diff(before.number, after.number, key, notes, *totals, each_translated(changes()))


def texts(target: Target, run: Source, on_read: OnRead | None = None) -> Iterator[bytes]:
    return chain.from_iterable(batches(run, target.source, partial=True, lossless=True, on_read=on_read))


def _first_part(target: Target, run: Source) -> int:
    """A run's items include those of the runs that it continues, so none of those is the run before it."""
    (items := run.items()).refresh()
    return _first_part(target, target.source(items.continues)) if items.continues else run.number


def last_ended(target: Target, below: int | None = None) -> int:
    infos = target.history()
    for info in reversed(infos):
        has_ended = info.phase == "Damaged" or (info.outcome and info.started_at)
        if has_ended and (below is None or info.number < below):
            return info.number
    which = "that has ended" if below is None else f"before run {below} to compare it with"
    raise NoSuchRun(f"{target.name} has no run {which}. {listed([info.number for info in infos])}")
