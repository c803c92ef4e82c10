"""Prints a run's fields, and how two runs differ."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crawlfleet import Change, Diff, Field, FieldReport
from crawlfleet._changes.comparing import json_at
from crawlfleet._changes.fields import percent

from .terminal import counted, note, show, show_table

_SIGNS = {"added": "+", "changed": "~", "removed": "-"}
_LONGEST_VALUE, _MOST_FIELDS = 100, 10


def show_fields(report: FieldReport, *, as_json: bool) -> None:
    if as_json:
        for field in report.fields:
            show(_json(_field_row(field)))
    elif report.fields:
        _show_field_table(report)
    if not report.fields:
        note("No fields")
    for line in [*report.notes, *(f"Failed: {one}" for one in report.violations)]:
        note(line)


def show_diff(diff: Diff, *, as_json: bool) -> None:
    for change in diff:
        show(_json(_change_row(change)) if as_json else change_line(change))
    start = f"From run {diff.old} to run {diff.new}"
    for line in (*count_lines(start, diff.counts, diff.changed_fields), *diff.notes):
        note(line)


def count_lines(start: str, counts: Counter[str], changed_fields: Counter[str]) -> Iterator[str]:
    yield f"{start}: " + ", ".join(f"{counts[kind]:,} {kind}" for kind in (*_SIGNS, "unchanged"))
    if fields := changed_fields.most_common(_MOST_FIELDS):
        yield "Changed most: " + ", ".join(f"{name} in {counted(count, 'item')}" for name, count in fields)


def _show_field_table(report: FieldReport) -> None:
    has_classes = len({field.item_class for field in report.fields}) > 1
    rows: list[list[object]] = [["", "(items)", *report.item_counts.values(), " "]]
    for field in report.fields:
        shares = (field.filled, *field.earlier.values())
        cells = [None if share is None else percent(share) for share in shares]
        rows.append([field.item_class, field.field, *cells, ", ".join(field.types)])
    headings = ["CLASS", "FIELD", *(f"RUN {number}" for number in report.item_counts), "TYPES"]
    show_table(headings[not has_classes :], [row[not has_classes :] for row in rows])


def _field_row(field: Field) -> dict[str, Any]:
    return {
        "class": field.item_class,
        "field": field.field,
        "filled": field.filled,
        "filledItems": field.filled_count,
        "items": field.item_count,
        "types": field.types,
        "emptyAt": field.empty_at,
        "earlier": field.earlier,
        "violation": field.violation,
    }


def _change_row(change: Change) -> dict[str, Any]:
    return {name: getattr(change, name) for name in ("change", "key", "fields", "old", "new", "doubt")}


def change_line(change: Change) -> str:
    name = _json(change.key or (change.old if change.new is None else change.new))
    values = (f"{path}: {_value(change.old, path)} -> {_value(change.new, path)}" for path in change.fields)
    return "  ".join([f"{_SIGNS[change.change]} {name}", *values])


def _value(item: Any, path: str) -> str:
    text = json_at(item, path) or "(absent)"
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
