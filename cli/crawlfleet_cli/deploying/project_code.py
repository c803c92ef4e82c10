"""Turns a project's folder into a bundle and a list of spiders, or says why it cannot be deployed."""

import os
from pathlib import Path

from msgspec.structs import replace

from crawlfleet_store.bundles import Libraries

from ..errors import CommandError
from ..terminal import counted, note
from . import bundling, packaging, requirements, spiders
from .choices import Choices


def prepare(
    root: Path,
    choices: Choices,
    deployed: Libraries | None,
    *,
    typed: Choices,
    upgrade: bool,
    has_image: bool,
) -> tuple[bundling.Draft, spiders.Spiders]:
    """`typed` has the `choices` of this command line, without the remembered ones."""
    os.environ.update(choices.variables)
    project = packaging.whole_project(root, [root / path for path in choices.include], choices.exclude)
    wanted = requirements.read(root, root / choices.requirements if choices.requirements else None)
    idle = (packaging.idle_exclude_note(one) for one in project.idle_excludes if one in typed.exclude)
    for line in (*project.notes, *idle, *wanted.notes):
        note(line)
    draft = bundling.draft(
        project, wanted, choices.platforms or ["amd64"], deployed=deployed, upgrade=upgrade
    )
    found = spiders.find(project, wanted, draft.bundle.libraries, on_stock_image=not has_image)
    for line in (*found.notes, *found.faults):
        note(line)
    if found.faults:  # The new code would break a Crawl that works today.
        raise CommandError(
            f"nothing was deployed, because of the {counted(len(found.faults), 'fault')} above. "
            "Repair each, or leave a broken spider's file out with --exclude."
        )
    if not found.names:
        raise CommandError(f"the project in {root} has no spider. Check SPIDER_MODULES with `scrapy list`.")
    draft.bundle = replace(draft.bundle, spiders=tuple(found.names))
    return draft, found
