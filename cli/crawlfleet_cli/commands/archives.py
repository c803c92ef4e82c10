"""The command that saves a run's archive."""

from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from ..terminal import counted, note
from .options import Name, RunNumber, open_target


def archive(
    ctx: Context,
    name: Name,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .warc.gz or .wacz file.")],
    run: RunNumber = None,
    partial: Annotated[bool, Option("--partial", help="Save an archive that is not whole, too.")] = False,
) -> None:
    """Save the responses that a run has kept under FLEET_ARCHIVE."""
    from crawlfleet._runs import archives

    from ..export.bar import Bar

    found, done = open_target(ctx, name).source(run).archive(), count(1)
    with closing(Bar()) as bar:
        bar.show("Reading responses", 0, found.count)
        archives.save(found, output, partial=partial, on_capture=lambda: bar.move_to(next(done)))
    note(f"Wrote {counted(found.count, 'capture')} to {output}")
    if found.shortfall:
        note(f"The archive is incomplete: {found.shortfall}.")
