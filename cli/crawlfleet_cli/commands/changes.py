"""The commands that show how a crawl's items change from run to run."""

from typing import Annotated

from typer import Argument, Context

from .options import AsJson, Ignored, Key, LastGood, Name, RunNumber, chosen_run, names, open_target


def fields(
    ctx: Context, name: Name, run: RunNumber = None, last_good: LastGood = False, as_json: AsJson = False
) -> None:
    """Show the share of items that fill each field, beside earlier runs."""
    from crawlfleet._changes.fields import field_report

    from ..changes import show_fields

    target = open_target(ctx, name)
    show_fields(field_report(target, chosen_run(target, run, last_good)), as_json=as_json)


def diff(
    ctx: Context,
    name: Name,
    old: Annotated[
        int | None, Argument(metavar="[OLD]", help="By default, the run before NEW.", show_default=False)
    ] = None,
    new: Annotated[
        int | None, Argument(metavar="[NEW]", help="By default, the last that has ended.", show_default=False)
    ] = None,
    key: Key = None,
    ignore: Ignored = None,
    as_json: AsJson = False,
) -> None:
    """List the items that were added, changed and removed between two runs."""
    from crawlfleet._changes import diffing

    from ..changes import show_diff

    show_diff(diffing.diff(open_target(ctx, name), old, new, names(key), names(ignore)), as_json=as_json)
