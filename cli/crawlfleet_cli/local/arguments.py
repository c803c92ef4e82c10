"""What the user asks `crawlfleet run` for, as a manifest."""

import os
from pathlib import Path

from crawlfleet_operator.crawl import Spec, Spider

from ..errors import CommandError
from .code import project_here
from .manifest import Manifest, load


def manifest_for(
    target: str, workers: int | None, args: dict[str, str], settings: dict[str, str]
) -> Manifest:
    """`target` is a spider of the project here, or a file."""
    if is_file(target):
        manifest = load(Path(target))
    else:
        require_project(f'there is no file "{target}", and no Scrapy project to have a spider of that name')
        spec = Spec(
            spider=Spider(target), continuous=settings.get("FLEET_CONTINUOUS") in ("1", "true", "True")
        )
        manifest = Manifest(settings.get("FLEET_CRAWL") or target, spec, None, {}, is_from_file=False)
    spec = manifest.spec
    if spec.spider:
        spec.spider.args |= args
    elif args:
        raise CommandError(f"-a is for a spider of your own, and {target} has no spec.spider.")
    spec.settings |= settings  # As text, which is how `scrapy crawl` takes them.
    if workers:
        spec.workers.min = spec.workers.max = workers
    return manifest


def require_project(otherwise: str) -> None:
    if not project_here() and "SCRAPY_SETTINGS_MODULE" not in os.environ:
        raise CommandError(f"{otherwise}: there is no scrapy.cfg here or above.")


def is_file(target: str) -> bool:
    """A project's package often has its spider's name, so a folder does not count."""
    path = Path(target)
    is_named_as_one = target == "-" or os.sep in target or path.suffix in (".yaml", ".yml", ".json")
    return is_named_as_one or (path.exists() and not path.is_dir())
