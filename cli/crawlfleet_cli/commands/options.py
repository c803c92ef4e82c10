"""The arguments and options that several commands take, and what they lead to."""

from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from crawlfleet import Error
from crawlfleet._faults import translated
from crawlfleet._targets import opening
from crawlfleet._wording import Notify

from ..errors import CommandError
from ..terminal import note

if TYPE_CHECKING:
    from crawlfleet._targets.base import Target
    from crawlfleet._targets.places import Place


def open_place(ctx: Context, notify: Notify = note) -> "Place":
    where = (ctx.meta.get(name) for name in ("namespace", "context", "redis_url", "store"))
    namespace, context, redis_url, store = where
    return ctx.with_resource(closing(opening.open_place(namespace, context, redis_url, store, notify)))


def open_target(ctx: Context, name: str) -> "Target":
    if not name.strip():
        raise CommandError("the crawl's name is empty.")
    return open_place(ctx).target(name)


def _complete_name(ctx: Context, incomplete: str) -> list[str]:
    with suppress(Error), translated():
        if "redis_url" not in ctx.meta:
            return [crawl.name for crawl in open_place(ctx).crawls() if crawl.name.startswith(incomplete)]
    return []


def chosen_run(target: "Target", number: int | None, last_good: bool) -> int | None:
    if last_good and number is not None:
        raise CommandError("--run and --last-good do not go together.")
    return target.last_good().number if last_good else number


def file_or_stdout(path: Path | None) -> Path | None:
    return None if str(path) == "-" else path


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    if odd := [pair for pair in given or [] if "=" not in pair[1:]]:
        raise CommandError(f'{flag} takes NAME=VALUE, not "{odd[0]}".')
    return {key: value for key, _, value in (pair.partition("=") for pair in given or [])}


def names(given: list[str] | None) -> list[str]:
    return [name.strip() for text in given or () for name in text.split(",") if name.strip()]


_MAX_WORKERS = 100

Workers = Annotated[
    int | None,
    Option("--workers", "-w", metavar="N", min=1, max=_MAX_WORKERS, help="By default, as many as help."),
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show the workers' whole logs.")]
Key = Annotated[
    list[str] | None, Option("--key", metavar="FIELD", help="Match by this, in place of FLEET_ITEM_KEY.")
]
Ignored = Annotated[
    list[str] | None, Option("--ignore", metavar="FIELD", help="A field whose changes do not count.")
]
SpiderArguments = Annotated[list[str] | None, Option("-a", metavar="NAME=VALUE", help="A spider argument.")]
Settings = Annotated[list[str] | None, Option("-s", metavar="NAME=VALUE", help="A setting.")]
Skip = Annotated[
    list[str] | None, Option("--skip", metavar="CLASS", help="Leave this pipeline or other component out.")
]
AllowWrites = Annotated[
    bool, Option("--allow-writes", help="Let the project's own code write to its databases and files.")
]
Name = Annotated[str, Argument(metavar="NAME", help="The Crawl.", autocompletion=_complete_name)]
NameUnlessSelected = Annotated[
    str | None,
    Argument(metavar="[NAME]", help="The Crawl.", autocompletion=_complete_name, show_default=False),
]
Selector = Annotated[
    str | None,
    Option("--selector", "-l", metavar="LABELS", help="The Crawls with these labels, as in kubectl."),
]
AsJson = Annotated[bool, Option("--json", help="One JSON object a line.")]
RunNumber = Annotated[
    int | None, Option("--run", metavar="N", help="An earlier run, in place of the latest.")
]
LastGood = Annotated[
    bool, Option("--last-good", help="The latest run that succeeded whole, or was accepted.")
]
OutputFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="A .jsonl, .json, .csv or .parquet file, or - for stdout."),
]
