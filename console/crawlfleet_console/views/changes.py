"""How the items of two runs differ."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from flask import Blueprint, abort, request

from crawlfleet import Change, Diff, NotFound
from crawlfleet._changes.comparing import json_at
from crawlfleet._changes.diffing import diff
from crawlfleet._targets.base import Target

from ..crawl_page import CrawlPage, crawl_view, whole_number
from ..paging import paged
from ..tasks import POLL_SECONDS, Report, in_background
from ..text import shortened
from ..values import plain

views = Blueprint("changes", __name__)

_KINDS = ("added", "changed", "removed")
_MOST_UNASKED = 20_000  # Items in both runs. A larger comparison starts only on request.
_MOST_LISTED, _MOST_FIELDS, _LONGEST = 1000, 8, 200


class _Row(NamedTuple):
    """A change, cut to what is shown of it."""

    kind: str
    key: str
    is_in_doubt: bool
    fields: list[tuple[str, str | None, str | None]]  # A name, and the old and the new value.
    more: int


@dataclass
class _Compared:
    diff: Diff
    rows: list[_Row] = field(default_factory=list)


@crawl_view(views, "changes", tab="Changes")
def changes(page: CrawlPage) -> str:
    ended = {run.number: run for run in page.target.history() if run.outcome and run.started_at}
    if (kind := request.args.get("show", "")) not in ("", *_KINDS):
        abort(400, f"`show` must be one of {', '.join(_KINDS)}.")
    old = whole_number("old") or None
    new = whole_number("new") or (page.run.number if page.run.number in ended else max(ended, default=0))
    if not old and not any(number < new for number in ended):
        return page.render("changes.html", ended=ended, new=new, plan=None, refresh=10)
    key, ignore = _listed("key"), _listed("ignore")
    plan = diff(page.target, old, new, key, ignore)
    if unended := {plan.old, plan.new} - ended.keys():
        raise NotFound(f"run {min(unended)} has not ended, so it cannot be compared yet.")
    runs = ended[plan.old], ended[plan.new]
    total, compared, read = sum(run.items for run in runs), None, None
    if is_started := total <= _MOST_UNASKED or "start" in request.args:
        work = partial(_compare, plan.old, plan.new, key, ignore)
        compared, read = in_background(page, ("changes", runs, key, ignore), work, is_kept=True)
    return page.render(
        "changes.html",
        ended=ended,
        new=new,
        plan=compared.diff if compared else plan,
        total=total,
        read=read or 0,
        is_started=is_started,
        rows=paged([row for row in compared.rows if kind in ("", row.kind)]) if compared else None,
        most_listed=_MOST_LISTED,
        refresh=POLL_SECONDS if is_started and not compared else 0,
    )


def _listed(name: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, request.args.get(name, "").split(","))))


def _compare(
    old: int, new: int, key: Sequence[str], ignore: Sequence[str], target: Target, report: Report
) -> _Compared:
    read = 0

    def on_read(count: int) -> None:
        nonlocal read
        report(read := read + count)

    compared = _Compared(diff(target, old, new, key, ignore, on_read))
    for change in compared.diff:
        report(read)
        if compared.diff.counts[change.change] <= _MOST_LISTED:
            compared.rows.append(_row(change))
    return compared


def _row(change: Change) -> _Row:
    def cut(item: object, name: str) -> str | None:
        text = json_at(item or {}, name)
        return text and shortened(text, _LONGEST)

    key = change.key or {}
    names = change.fields or [name for name in change.new or change.old or {} if name not in key]
    fields = [
        (shortened(one, 60), cut(change.old, one), cut(change.new, one)) for one in names[:_MOST_FIELDS]
    ]
    label = shortened(", ".join(map(plain, key.values())), _LONGEST)
    return _Row(change.change, label, bool(change.doubt), fields, len(names[_MOST_FIELDS:]))
