"""Finds the user's spider and settings, in the image or in a folder of code."""

import os
import sys
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path

from scrapy import Spider
from scrapy.settings import Settings
from scrapy.spiderloader import SpiderLoader
from scrapy.utils.conf import closest_scrapy_cfg
from scrapy.utils.misc import load_object
from scrapy.utils.project import get_project_settings
from scrapy.utils.spider import iter_spider_classes

from ..runtime.errors import FatalError
from . import blame
from .assignment import SpiderChoice
from .spider_loader import TolerantSpiderLoader, tolerate_faults

_MAX_NAMES_SHOWN = 20


def load_settings(choice: SpiderChoice) -> Settings:
    if choice.code:
        _enter(Path(choice.code).resolve())
    elif config := closest_scrapy_cfg():  # Last, as Scrapy adds the root: an installed package wins.
        sys.path.append(str(Path(config).with_name("src")))
    settings = get_project_settings()
    if choice.bundle:  # One broken spider is not to stop the project's others.
        tolerate_faults(settings)
    return settings


def add_to_path(root: Path) -> None:
    """A project's packages are in its root, or in `src`."""
    sys.path[:0] = [str(root), *([str(root / "src")] if (root / "src").is_dir() else [])]


def load_spider(choice: SpiderChoice, settings: Settings, where: str) -> type[Spider]:
    """`where` names the code in an error."""
    loader = _loader(settings)
    if choice.name in loader.list():
        return loader.load(choice.name)
    files = sorted(Path(choice.code).glob("*.py")) if choice.code and not choice.bundle else []
    loose = {cls.name: cls for file in files for cls in iter_spider_classes(import_module(file.stem))}
    if choice.name in loose:
        return loose[choice.name]
    names = sorted({*loader.list(), *loose})
    more = f" and {len(names) - _MAX_NAMES_SHOWN} more" if len(names) > _MAX_NAMES_SHOWN else ""
    has = f"It has: {', '.join(names[:_MAX_NAMES_SHOWN])}{more}." if names else "It has no spider."
    if isinstance(loader, TolerantSpiderLoader):
        likeliest_first = sorted(loader.faults, key=lambda module: choice.name not in module)
        for module in likeliest_first[:3]:
            has += f" {module} could not be imported: {blame.with_place(loader.faults[module])}."
    elif settings.getbool("SPIDER_LOADER_WARN_ONLY"):  # The spider's file may be one that was passed over.
        (strict := settings.copy()).set("SPIDER_LOADER_WARN_ONLY", False, "cmdline")
        try:
            _loader(strict)
        except (ImportError, SyntaxError) as error:
            has += f" A file could not be imported: {blame.with_place(error)}"
    raise FatalError("SpiderNotFound", f'spider "{choice.name}" is not in {where}. {has}')


def _loader(settings: Settings) -> SpiderLoader:
    loader: SpiderLoader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings.frozencopy())
    return loader


def _enter(folder: Path) -> None:
    if (archive := folder / "project.zip").exists():
        # One folder for all of this process's restarts. Its data files are then where they are expected.
        folder = Path(tempfile.gettempdir(), f"crawlfleet-project-{os.getuid()}-{os.getpid()}")
        with zipfile.ZipFile(archive) as project:
            project.extractall(folder)
        roots = sorted(config.parent for config in folder.glob("**/scrapy.cfg"))
        os.chdir(roots[0] if roots else folder)
    elif (folder / "scrapy.cfg").exists():
        os.chdir(folder)
    elif (folder / "settings.py").exists():
        os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "settings")
    add_to_path(folder)
