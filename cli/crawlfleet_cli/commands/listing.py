"""The commands that list crawls and runs."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated

from typer import Context, Option

from crawlfleet import CrawlSummary

from ..errors import CommandError
from ..terminal import counted, note, show, show_table
from .options import AsJson, Name, Selector, open_place, open_target

_UNDER_WAY = ("Pending", "Running", "Stalled", "Finishing")


def list_(ctx: Context, selector: Selector = None, as_json: AsJson = False) -> None:
    """List the crawls, each with its latest run."""
    crawls = open_place(ctx).crawls(selector)
    projects = sorted({crawl.project for crawl in crawls if crawl.project})
    rows = [
        {
            "name": crawl.name,
            "project": crawl.project,
            "phase": crawl.phase,
            "run": crawl.run,
            "items": crawl.item_count,
            "startedAt": crawl.started_at,
            "lastOutcome": crawl.last_outcome,
            "nextRunAt": crawl.next_run_at,
            "stalledBy": crawl.stalled_by,
        }
        for crawl in crawls
    ]
    if as_json:
        _show_json(rows)
    elif rows:
        headings = ["NAME", "PROJECT", "PHASE", "RUN", "ITEMS", "STARTED", "LAST OUTCOME", "NEXT RUN"]
        shown = [at for at, one in enumerate(headings) if one != "PROJECT" or projects]
        show_table([headings[at] for at in shown], [[[*row.values()][at] for at in shown] for row in rows])
        for crawl in crawls:
            if crawl.stalled_by:
                note(f"{crawl.name} is stalled by {crawl.stalled_by}")
        for project in projects:
            note(_tally(project, [crawl for crawl in crawls if crawl.project == project]))
    if not rows:
        note("No crawls")


def runs(
    ctx: Context,
    name: Name,
    as_json: AsJson = False,
    delete: Annotated[
        int | None, Option(metavar="N", help="Delete this run with its items, for good.")
    ] = None,
    accept: Annotated[
        int | None, Option(metavar="N", help="Take this run as good, and as the new baseline.")
    ] = None,
) -> None:
    """List a crawl's runs, or delete or accept one."""
    if accept is not None and delete is not None:
        raise CommandError("--accept and --delete do not go together.")
    target = open_target(ctx, name)
    if accept is not None:
        (source := target.source(accept)).accept()
        (note if as_json else show)(f"Accepted run {accept} of {target.name} as the baseline")
        if any(one.setting == "FLEET_REQUIRED_FIELDS" for one in source.checks().violations):
            note("FLEET_REQUIRED_FIELDS still holds. Change it too, or the next run like this one fails.")
        return
    if delete is not None:
        target.delete(delete)
        (note if as_json else show)(f"Deleted run {delete} of {target.name}")
        return
    history = target.history()
    rows = [
        {
            "run": run.number,
            "phase": run.phase,
            "outcome": run.outcome,
            "reason": run.reason,
            "items": run.items,
            "pages": run.pages,
            "failures": run.failures,
            "startedAt": run.started_at,
            "endedAt": run.ended_at,
            "bytes": run.size,
            "good": run.is_good,
        }
        for run in history
    ]
    if as_json:
        _show_json(rows)
    elif rows:
        headings = [
            "RUN",
            "PHASE",
            "REASON",
            "ITEMS",
            "PAGES",
            "FAILURES",
            "STARTED",
            "ENDED",
            "BYTES",
            "GOOD",
        ]
        shown = (row | {"good": "yes" if row["good"] else None} for row in rows)
        show_table(headings, [[cell for key, cell in row.items() if key != "outcome"] for row in shown])
        for run in history:
            if run.is_accepted:
                note(f"Run {run.number} was accepted as the baseline")
    if not rows:
        note("No runs")


def _tally(project: str, crawls: list[CrawlSummary]) -> str:
    running = sum(bool(one.run) and one.phase in _UNDER_WAY for one in crawls)
    queued = sum(one.phase == "Queued" for one in crawls)
    failed = sum(one.last_outcome == "Failed" for one in crawls)
    counts = f"{running:,} running, {queued:,} queued, {failed:,} failed"
    return f"Project {project}: {counted(len(crawls), 'Crawl')}, {counts}"


def _show_json(rows: Iterable[object]) -> None:
    def text_of(time: datetime) -> str:
        return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"

    for row in rows:
        show(json.dumps(row, ensure_ascii=False, default=text_of))
