"""The commands that look into a run's queue, and take requests out of it."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from ..terminal import counted, escaped, note, show, show_table
from .options import AsJson, Name, open_target

if TYPE_CHECKING:
    from crawlfleet._queue.grouping import Group
    from crawlfleet._queue.overview import Overview

_MOST_GROUPS, _MOST_IN_FLIGHT, _MOST_HOSTS, _LONGEST_EXAMPLE = 20, 5, 40, 100


def queue(
    ctx: Context,
    name: Name,
    match: Annotated[
        str | None, Option(metavar="REGEX", help="Only the URLs that match, counted over the whole queue.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the requests that wait, grouped by URL pattern."""
    from crawlfleet._queue import overview
    from crawlfleet._targets.queues import queue_of, stored_queue

    run = queue_of(target := open_target(ctx, name))
    stored = stored_queue(target, run)
    if as_json:
        for request in overview.requests(run, stored, match):
            print(escaped(json.dumps(vars(request), ensure_ascii=False)))
    else:
        _show_overview(
            overview.overview(run, stored, match, exact=match is not None), is_chosen=match is not None
        )


def hosts(ctx: Context, name: Name, as_json: AsJson = False) -> None:
    """Show each host's queue and rate, and why it waits."""
    from crawlfleet._queue.hosts import hosts as read
    from crawlfleet._targets.queues import queue_of

    found = read(queue_of(open_target(ctx, name)), exact=as_json)
    if not found.rows:
        note("No host has work")
    elif as_json:
        for host in found.rows:
            show(json.dumps(asdict(host), ensure_ascii=False))
    else:
        rows = [
            [one.host, one.queued, one.delayed, one.downloads, _rate(one.rate), one.message]
            for one in found.rows[:_MOST_HOSTS]
        ]
        show_table(["HOST", "QUEUED", "DELAYED", "DOWNLOADS", "RATE", "WHY IT WAITS"], rows)
        if found.is_sample:
            note("This is a sample, with the hosts that have the longest queues. --json prints all")
        elif more := len(found.rows[_MOST_HOSTS:]):
            note(f"And {counted(more, 'more host')}. --json prints all")


def drop(
    ctx: Context,
    name: Name,
    regex: Annotated[str, Argument(metavar="REGEX", help="It is looked for anywhere in each URL.")],
    undo: Annotated[bool, Option("--undo", help="Fetch later requests that match again.")] = False,
) -> None:
    """Remove the queued requests that match, and refuse later ones, for this run."""
    from crawlfleet._targets import queues

    target = open_target(ctx, name)
    if undo:
        queues.undo_drop(target, regex)
        show("Later requests that match are fetched again. Those that were dropped do not come back")
        return
    try:
        queues.drop(target, regex, show, note)
    except KeyboardInterrupt:
        note("Interrupted. If `crawlfleet queue` lists the drop, workers refuse what is left of its requests")
        raise


def _show_overview(found: "Overview", *, is_chosen: bool) -> None:
    heading = f"Run {found.run} has {counted(found.queued, 'queued request')}"
    show(f"{heading}, and the expression matches {found.matching:,}" if is_chosen else heading)
    if found.sampled is not None:
        show(f"The groups are estimated from a sample of {found.sampled:,}")
    _show_groups("QUEUED", found.groups, _MOST_GROUPS)
    _show_groups("IN FLIGHT", found.in_flight_groups, _MOST_IN_FLIGHT)
    for line in ("", *(one.line() for one in found.drops)) if found.drops else ():
        show(line)


def _show_groups(heading: str, groups: "list[Group]", most: int) -> None:
    if not (total := sum(group.requests for group in groups)):
        return
    rows = [(one.requests, one.regex or "(not URLs)", _cut(one.example)) for one in groups[:most]]
    if rest := groups[most:]:
        rows.append((sum(one.requests for one in rest), f"({counted(len(rest), 'smaller group')})", ""))
    show("")
    cells = ([count, f"{count / total:.0%}", *row] for count, *row in rows)
    show_table([heading, "SHARE", "PATTERN", "EXAMPLE"], cells)


def _cut(url: str) -> str:
    return url if len(url) <= _LONGEST_EXAMPLE else f"{url[: _LONGEST_EXAMPLE - 3]}..."


def _rate(rate: float | None) -> str:
    return "" if rate is None else f"{rate:,.1f}/s"
