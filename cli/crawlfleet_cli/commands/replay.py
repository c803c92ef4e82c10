"""The command that runs a project's code over a run's archive."""

from contextlib import nullcontext
from typing import Annotated

from typer import Argument, Context, Exit, Option

from ..terminal import note, show
from .options import (
    AllowWrites,
    Ignored,
    Key,
    OutputFile,
    RunNumber,
    Settings,
    Skip,
    SpiderArguments,
    Verbose,
    Workers,
    file_or_stdout,
    names,
    open_target,
    pairs,
)


def replay(
    ctx: Context,
    name: Annotated[str, Argument(metavar="NAME|FILE", help="The Crawl, or a manifest with its new rules.")],
    run: RunNumber = None,
    output: OutputFile = None,
    same: Annotated[bool, Option("--same", help="Also exit 1 if the items differ from the run's.")] = False,
    key: Key = None,
    ignore: Ignored = None,
    args: SpiderArguments = None,
    settings: Settings = None,
    skip: Skip = None,
    allow_writes: AllowWrites = False,
    workers: Workers = None,
    verbose: Verbose = False,
) -> None:
    """Run the project's present code over a run's archive, with no network. Exits 1 if a gate fails."""
    from ..export.output import Discard, opened
    from ..local.arguments import is_file, manifest_for
    from ..replaying import replay
    from ..replaying.recorded import recorded_run
    from ..replaying.report import Report
    from ..sandbox.plan import Permissions

    given = pairs("-a", args), pairs("-s", settings)
    manifest = manifest_for(name, None, *given) if is_file(name) else None
    target = open_target(ctx, manifest.name if manifest else name)
    recorded = recorded_run(target, run)
    manifest = manifest or recorded.manifest(*given)
    options = replay.Options(Permissions(skip or [], allow_writes), workers, verbose)
    report = Report(note if str(output) == "-" else show, names(key), names(ignore), same)
    with opened(file_or_stdout(output)) if output else nullcontext(Discard()) as items:
        raise Exit(replay.replay(target, recorded, manifest, options, items, report))
