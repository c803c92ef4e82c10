"""The commands that try a Scrapy project or a manifest on this machine."""

from typing import Annotated

from typer import Argument, Context, Exit, Option

from ..errors import CommandError
from ..terminal import counted, note, show
from .options import (
    AllowWrites,
    OutputFile,
    Settings,
    Skip,
    SpiderArguments,
    Verbose,
    Workers,
    file_or_stdout,
    pairs,
)

_MAX_VERIFIED_PAGES = 100_000


def run(
    ctx: Context,
    target: Annotated[
        str,
        Argument(metavar="SPIDER|FILE", help="A spider of the project here, a manifest, or - for stdin."),
    ],
    workers: Workers = None,
    args: SpiderArguments = None,
    settings: Settings = None,
    output: OutputFile = None,
    verbose: Verbose = False,
) -> None:
    """Run a spider or a Crawl on this machine, with no cluster."""
    from ..local.arguments import manifest_for
    from ..local.running import run_here

    manifest = manifest_for(target, workers, pairs("-a", args), pairs("-s", settings))
    redis_url, store = ctx.meta.get("redis_url"), ctx.meta.get("store")
    raise Exit(run_here(manifest, file_or_stdout(output), redis_url, store, verbose=verbose))


def check(spider: Annotated[str, Argument(metavar="SPIDER", help="A spider of the project here.")]) -> None:
    """Say what will differ on a fleet, with file and line. Exits 1 if anything will."""
    from ..checking.findings import check_spider

    found, unread = check_spider(spider)
    for finding in found:
        show(f"{finding.file}:{finding.line}: {finding.message}")
    for component in unread:
        note(f"{component} was not checked: its source is not installed here.")
    note(f"{counted(len(found), 'difference')} found")
    raise Exit(1 if found else 0)


def verify(
    ctx: Context,
    spider: Annotated[str, Argument(metavar="SPIDER", help="A spider of the project here.")],
    pages: Annotated[
        int,
        Option(metavar="N", min=1, max=_MAX_VERIFIED_PAGES, help="The most pages to fetch from the site."),
    ] = 500,
    args: SpiderArguments = None,
    settings: Settings = None,
    skip: Skip = None,
    allow_writes: AllowWrites = False,
) -> None:
    """Compare a fleet's items with plain Scrapy's, on one recording of the site. Exits 1 if they differ."""
    from ..sandbox.plan import Permissions
    from ..verifying.experiment import gives_same_items
    from ..verifying.plan import Options

    if "redis_url" in ctx.meta:
        raise CommandError("verify starts a Redis of its own, and takes no --redis-url.")
    if "store" in ctx.meta:
        raise CommandError("verify keeps no dataset, and takes no --store.")
    permissions = Permissions(skip or [], allow_writes)
    options = Options(spider, pairs("-a", args), pairs("-s", settings), pages, permissions)
    raise Exit(0 if gives_same_items(options) else 1)
