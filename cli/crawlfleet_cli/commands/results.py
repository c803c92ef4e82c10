"""The commands that read a run, and change nothing."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Context, Exit, Option

from ..terminal import counted, note, show
from .options import AsJson, LastGood, Name, OutputFile, RunNumber, chosen_run, file_or_stdout, open_target


def watch(ctx: Context, name: Name) -> None:
    """Show progress until the run ends. Exits 0 on Succeeded and 1 on Failed."""
    from .. import watching

    raise Exit(0 if watching.watch(open_target(ctx, name)) else 1)


def items(
    ctx: Context,
    name: Name,
    output: OutputFile = None,
    run: RunNumber = None,
    last_good: LastGood = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the run ends.")] = False,
) -> None:
    """Print the items as JSON Lines, or save them."""
    from ..export.exporting import export

    target = open_target(ctx, name)
    raise Exit(export(target, chosen_run(target, run, last_good), file_or_stdout(output), follow=follow))


def failures(
    ctx: Context,
    name: Name,
    run: RunNumber = None,
    as_json: AsJson = False,
) -> None:
    """List the requests that failed, and why."""
    count = 0
    for failure in open_target(ctx, name).source(run).failures():
        count += 1
        if as_json:
            show(json.dumps(asdict(failure), ensure_ascii=False))
        else:
            source = f", linked from {failure.referrer}" if failure.referrer else ""
            show(f"{failure.url}  {failure.reason}  ({counted(failure.attempts, 'attempt')}{source})")
    if not count:
        note("No failures")


def stats(ctx: Context, name: Name, run: RunNumber = None) -> None:
    """Print the Scrapy stats of the whole run as JSON."""
    merged = open_target(ctx, name).source(run).stats()
    for line in json.dumps(merged, indent=2, default=lambda time: time.isoformat()).splitlines():
        show(line)


def logs(
    ctx: Context,
    name: Name,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the run ends.")] = False,
    tail: Annotated[int | None, Option(metavar="N", min=1, help="Only each worker's last lines.")] = None,
    run: RunNumber = None,
) -> None:
    """Print the workers' logs as one or, once they are gone, what the run keeps of them."""
    target = open_target(ctx, name)
    if run is None:
        lines = target.logs(follow=follow, tail=tail)
    else:
        lines = target.source(run).logs(follow=follow, tail=tail)
    for line in lines:
        show(line)
