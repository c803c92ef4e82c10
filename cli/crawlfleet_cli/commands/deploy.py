"""The commands that put a Scrapy project's code into a cluster."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from ..errors import CommandError
from ..terminal import note
from .options import Settings, SpiderArguments, pairs

if TYPE_CHECKING:
    from crawlfleet._targets.namespace import Namespace

_ALL = "With --all"


def _of_all(*flags: str, **options: Any) -> Any:
    return Option(*flags, rich_help_panel=_ALL, **options)


def deploy(
    ctx: Context,
    spider: Annotated[
        str | None,
        Argument(metavar="[SPIDER]", help="A spider of the Scrapy project here.", show_default=False),
    ] = None,
    whole: Annotated[bool, Option("--all", help="Deploy the project, with a Crawl for each spider.")] = False,
    args: SpiderArguments = None,
    settings: Settings = None,
    image: Annotated[
        str | None, Option(help="An image with the project. With --all, one to run the project on.")
    ] = None,
    name: Annotated[str | None, Option(help="The Crawl's name or, with --all, the project's.")] = None,
    include: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Ship this too, although it would be left out.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Leave these files out, as in .gitignore.")
    ] = None,
    store_secret: Annotated[
        str | None, Option(metavar="NAME", help="The Secret with the AWS_* variables of --store's bucket.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the manifests, and apply nothing.")] = False,
    schedule: Annotated[
        str | None, _of_all(metavar="CRON", help="When the spiders run. With none, each runs once.")
    ] = None,
    time_zone: Annotated[str | None, _of_all(metavar="ZONE", help="That of the schedule.")] = None,
    spread: Annotated[
        str | None, _of_all(metavar="TIME", help="Start each Crawl up to this much later, such as 2h.")
    ] = None,
    max_runs: Annotated[int | None, _of_all(metavar="N", min=1, help="The most runs at once.")] = None,
    requirements: Annotated[
        Path | None, _of_all(metavar="FILE", help="In place of requirements.txt or pyproject.toml.")
    ] = None,
    platform: Annotated[
        list[str] | None, _of_all(metavar="NAME", help="The nodes' processor: amd64 (the default) or arm64.")
    ] = None,
    upgrade: Annotated[bool, _of_all("--upgrade", help="Resolve unchanged requirements anew.")] = False,
    prune: Annotated[bool, _of_all("--prune", help="Delete the Crawls whose spider is gone.")] = False,
    reset: Annotated[bool, _of_all("--reset", help="Forget the options of earlier deploys.")] = False,
    diff: Annotated[bool, _of_all("--diff", help="Show what would change, and change nothing.")] = False,
    upload: Annotated[bool, _of_all("--upload", help="As --dry-run, but send the store the code.")] = False,
) -> None:
    """Make a Crawl of a spider of the Scrapy project here, or of each with --all, and apply it.

    `--store namespace` keeps the runs in the namespace's own store, and `--store s3://...` in your bucket.
    """
    _need_cluster(ctx, "deploy")
    if whole == (spider is not None):
        raise CommandError("give either a SPIDER, or --all for every spider of the project.")

    from ..deploying.manifests import manifests, store_field

    store = store_field(ctx.meta.get("store"), store_secret)
    if spider is not None:
        of_all = (one for one in ctx.command.params if getattr(one, "rich_help_panel", None) == _ALL)
        if odd := [one.opts[0] for one in of_all if ctx.params[str(one.name)] not in (None, False, (), [])]:
            raise CommandError(f"{odd[0]} is for a whole project. Give --all in place of the spider.")
        objects = manifests(
            spider, name, pairs("-a", args), pairs("-s", settings), image, include or [], exclude or []
        )
        if store is not None:
            objects[-1]["spec"]["store"] = store
        if dry_run:
            _print(ctx, objects)
        else:
            from ..deploying.apply import apply

            apply(_open_namespace(ctx), objects)
        return

    from ..deploying import choices, layout, project_spec, request, spreading

    if args:
        raise CommandError("-a is for one spider. Write a Crawl with `project` and `spider.args` for that.")
    if (dry_run or upload) and (diff or prune or (dry_run and upload)):
        raise CommandError("--dry-run and --upload go neither together, nor with --diff or --prune.")
    if schedule is not None and not schedule.strip():
        raise CommandError("--schedule is empty. To take the schedule away, give --reset.")
    root = layout.project_root()
    asked = request.Request(
        root,
        project_spec.name_for(root, name),
        project_spec.given(max_runs, time_zone, image, pairs("-s", settings), store),
        choices.Choices(
            schedule=schedule and " ".join(schedule.split()),
            spread=None if spread is None else spreading.minutes_in(spread),
            include=tuple(layout.path_from_root(root, path).as_posix() for path in include or ()),
            exclude=tuple(map(layout.pattern_from_root, exclude or ())),
            requirements=layout.path_from_root(root, requirements).as_posix() if requirements else None,
            platforms=tuple(platform or ()),
            variables={one: os.environ[one] for one in choices.VARIABLES if os.environ.get(one)},
        ),
        is_named=name is not None,
        upgrade=upgrade,
        reset=reset,
        prune=prune,
    )
    if dry_run:
        _print(ctx, request.for_git(asked)[1])
        note("The manifests name code that has not been sent. The same command with --upload sends it.")
        return

    from ..deploying import deploy_all

    place = _open_namespace(ctx)
    if upload:
        draft, objects = request.for_git(asked)
        deploy_all.upload(place, asked, draft)
        _print(ctx, objects)
    else:
        deploy_all.deploy(place, asked, only_show=diff)


def rollback(
    ctx: Context,
    project: Annotated[str, Argument(metavar="PROJECT", help="The CrawlProject.")],
    to: Annotated[
        str | None, Option(metavar="VERSION", help="By default, the one before the current one.")
    ] = None,
) -> None:
    """Give a project an earlier version of its code."""
    _need_cluster(ctx, "rollback")
    if "store" in ctx.meta:
        raise CommandError("a project names its own store, so rollback takes no --store.")
    if not project.strip():
        raise CommandError("the project's name is empty.")

    from ..deploying.rollback import roll_back

    roll_back(_open_namespace(ctx), project, to)


def _need_cluster(ctx: Context, command: str) -> None:
    if "redis_url" in ctx.meta:
        raise CommandError(
            f"{command} needs a cluster, and takes no --redis-url. For this machine, use `crawlfleet run`."
        )


def _open_namespace(ctx: Context) -> "Namespace":
    from crawlfleet._targets.namespace import Namespace  # A dry run needs no `kubernetes` extra.

    return ctx.with_resource(closing(Namespace(ctx.meta.get("namespace"), ctx.meta.get("context"), note)))


def _print(ctx: Context, objects: list[dict[str, Any]]) -> None:
    import yaml

    if namespace := ctx.meta.get("namespace"):
        for one in objects:
            one["metadata"]["namespace"] = namespace
    yaml.safe_dump_all(objects, sys.stdout, sort_keys=False)
