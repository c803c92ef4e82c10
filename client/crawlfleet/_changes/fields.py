"""A run's field summary, beside those of the runs before it."""

from collections.abc import Iterator
from contextlib import suppress

from crawlfleet_handover.fields.gates import counterpart, is_unknown
from crawlfleet_handover.fields.gates import percent as percent
from crawlfleet_handover.fields.shapes import MOST_IN_GROUP, TOP
from crawlfleet_handover.fields.tally import Tally
from crawlfleet_store import fields as stored

from .._errors import NoSuchRun
from .._records import Field, FieldReport
from .._runs.batches import OnRead, batches
from .._runs.source import Source
from .._targets.base import Target
from .._wording import counted
from .doubts import doubt_of

_EARLIER_RUNS = 4


def field_report(
    target: Target, number: int | None, earlier_runs: int = _EARLIER_RUNS, on_read: OnRead | None = None
) -> FieldReport:
    run = target.source(number)
    summary, checks = run.field_summary() or stored.FieldSummary(), run.checks()
    notes = [f"Run {run.number} {doubt}."] if (doubt := doubt_of(run, checks)) else []
    if not summary.classes and run.info().items:
        summary = _from_items(target, run, on_read)
        notes.append(
            "The run has no field summary, so this one is made from its items, with no classes or URLs."
        )
    elif summary.uncounted:
        notes.append(f"Left out: {counted(summary.uncounted, 'item')} from workers of an earlier release.")
    if run.info().is_accepted:
        notes.append(f"Run {run.number} has been accepted as the baseline.")
    earlier = _earlier_summaries(target, run.number, earlier_runs)
    return FieldReport(
        run=run.number,
        item_counts={number: one.items for number, one in {run.number: summary, **earlier}.items()},
        fields=list(_fields(summary, earlier, checks.violations)),
        violations=[one.message for one in checks.violations],
        notes=notes + list(_crowding(summary)),
    )


def _from_items(target: Target, run: Source, on_read: OnRead | None) -> stored.FieldSummary:
    tally = Tally()
    for texts in batches(run, target.source, partial=True, lossless=True, on_read=on_read):
        for text in texts:
            tally.add(text)
    return tally.summary()


def _earlier_summaries(target: Target, number: int, most: int) -> dict[int, stored.FieldSummary]:
    """Newest first."""
    summaries = {}
    ended = [info for info in target.history() if info.number < number and info.outcome and info.started_at]
    for info in reversed(ended[-most:]):
        with suppress(NoSuchRun):  # It has just been deleted.
            summary = target.source(info.number).field_summary()
            summaries[info.number] = summary or stored.FieldSummary(uncounted=info.items)
    return summaries


def _fields(
    summary: stored.FieldSummary,
    earlier: dict[int, stored.FieldSummary],
    violations: tuple[stored.Violation, ...],
) -> Iterator[Field]:
    """With those that only the earlier runs have, since a field that has vanished is the one to see."""
    messages = {(one.item_class, one.field): one.message for one in violations}
    classes = dict(summary.classes)
    for one in earlier.values():
        if len(one.classes) > 1 or not any(counterpart(name, summary, one) for name in summary.classes):
            classes |= {name: stored.ItemClass(0) for name in one.classes if name not in classes}
    for name, items in classes.items():
        before = {number: counterpart(name, summary, one) for number, one in earlier.items()}
        for path in sorted({path for one in (items, *before.values()) if one for path in one.fields}):
            if is_unknown(items, path):
                continue
            found = items.fields.get(path, stored.Field(empty_at=items.first_at))
            yield Field(
                item_class=name,
                field=path,
                filled=_share(items, path) or 0.0,
                filled_count=found.filled,
                item_count=items.items,
                types=found.types,
                empty_at=list(found.empty_at),
                earlier={number: _share(one, path) for number, one in before.items()},
                violation=messages.get((name, path)) or messages.get((None, path)),
            )


def _share(items: stored.ItemClass | None, path: str) -> float | None:
    if not items or not items.items or is_unknown(items, path):
        return None
    return items.fields.get(path, stored.Field()).filled / items.items


def _crowding(summary: stored.FieldSummary) -> Iterator[str]:
    for name, items in summary.classes.items():
        of_class = f" of {name}" if len(summary.classes) > 1 else ""
        if TOP in items.crowded:
            yield f"The items{of_class} have more fields than are listed. The limit is {MOST_IN_GROUP}."
        if outer := [group.removesuffix(".*") for group in items.crowded if group != TOP]:
            yield f"These fields{of_class} hold too many names to list: {', '.join(outer)}."
