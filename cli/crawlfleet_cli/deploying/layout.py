"""Where a Scrapy project lies: its root, its settings, its repository, and a user's paths within it."""

import configparser
import os
import re
from pathlib import Path

from scrapy.utils.conf import closest_scrapy_cfg

from ..errors import CommandError

CONFIG = "scrapy.cfg"


def project_root() -> Path:
    if not (config := closest_scrapy_cfg()):
        raise CommandError("this folder is in no Scrapy project: there is no scrapy.cfg here or above.")
    return Path(config).parent


def settings_module(root: Path) -> str | None:
    """The one that Scrapy would take in this shell."""
    default = (config := config_in(root)).get("settings", "default", fallback=None)
    return os.environ.get("SCRAPY_SETTINGS_MODULE") or config.get(
        "settings", os.environ.get("SCRAPY_PROJECT", "default"), fallback=default
    )


def path_from_root(root: Path, given: Path) -> Path:
    """`given` starts at the current folder. A link inside the project keeps its own name."""
    path = Path(os.path.normpath(given.absolute()))
    return Path(os.path.relpath(path if path.is_relative_to(root) else path.resolve(), root))


def pattern_from_root(given: str) -> str:
    """.gitignore knows no `./` or `../`. They start at the current folder, as in a shell."""
    if not (parts := re.fullmatch(r"(!?)((?:\.\.?/)+)(.*)", given)):
        return given
    folder = path_from_root(project_root(), Path(parts[2])).parts
    start = "".join(re.sub(r"[][*?\\]", r"\\\g<0>", name) + "/" for name in folder)
    return f"{parts[1]}/{start}{parts[3] or '*'}"


def folders_of_repository(root: Path) -> list[Path]:
    """From the project's root up to that of its git repository, if it is in one."""
    folders = [root, *root.parents]
    return folders[: next((at for at, one in enumerate(folders) if (one / ".git").exists()), 0) + 1]


def config_in(root: Path) -> configparser.ConfigParser:
    config = configparser.ConfigParser(interpolation=None)
    try:
        config.read_string((root / CONFIG).read_text(errors="replace"), CONFIG)
    except configparser.Error as error:
        line = getattr(error, "lineno", None)  # Its own message would quote the line.
        raise CommandError(f"{CONFIG} cannot be read{f' at line {line}' if line else ''}.") from None
    return config
