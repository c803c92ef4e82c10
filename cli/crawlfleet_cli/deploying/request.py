"""What the user has asked of `deploy --all`, and the manifests that follow from that alone."""

from dataclasses import dataclass
from pathlib import Path

from crawlfleet_operator.crawl import Object

from ..errors import CommandError
from . import bundling, project_code, project_crawls, project_spec, spreading
from .choices import Choices


@dataclass(frozen=True)
class Request:
    root: Path
    name: str
    spec: Object  # The project's fields that the options set.
    choices: Choices
    is_named: bool = False
    upgrade: bool = False
    reset: bool = False
    prune: bool = False


def check_timing(choices: Choices, spec: Object) -> None:
    if choices.spread and not choices.schedule:
        raise CommandError("--spread moves the runs of a schedule. Also give --schedule.")
    spreading.check(choices.schedule or "@daily", spec.get("timeZone"), choices.spread or 0)


def for_git(request: Request) -> tuple[bundling.Draft, list[Object]]:
    """The same files and options give the same manifests, whatever a cluster holds."""
    check_timing(request.choices, request.spec)
    draft, spiders = project_code.prepare(
        request.root,
        request.choices,
        None,
        typed=request.choices,
        upgrade=request.upgrade,
        has_image="code" in request.spec,
    )
    spec = project_spec.joined(request.spec, {"code": {"bundle": draft.bundle.hash}})
    crawls = project_crawls.plan(request.name, spiders.names, request.choices, []).added
    return draft, [project_spec.manifest(request.name, spec, request.choices), *crawls]
