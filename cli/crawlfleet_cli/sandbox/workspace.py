"""Makes a sandbox, with a copy of the project, so that what that writes by a relative path stays there."""

import os
import shutil
from collections import deque
from pathlib import Path

from ..local.code import project_here
from .plan import Permissions, Sandbox

# What is beyond these limits is linked. It can then be read, and the guard refuses to write it.
_MAX_BYTES, _MAX_FILES, _MAX_FOLDER_ENTRIES = 100 * 1024 * 1024, 5000, 1000
# `.scrapy` holds what earlier crawls have fetched and seen. A sandbox starts without that.
_LEFT_OUT = {".scrapy", "__pycache__"}


def make_sandbox(
    command: str, permissions: Permissions, folder: Path, *, copies: bool = True, large: str = ""
) -> Sandbox:
    """Without `copies` it starts empty, for a crawl that needs no project. The folder `large` is linked."""
    (folder / "tmp").mkdir(parents=True)
    root = here = folder / "copy"
    if copies:
        root, here = _copy_project(project_here() or Path.cwd(), Path.cwd(), root, large)
    else:
        root.mkdir()
    return Sandbox(command, permissions, str(folder), str(root), str(here))


def _copy_project(root: Path, here: Path, into: Path, large: str) -> tuple[Path, Path]:
    """Returns the copies of the project's root and of the current folder."""

    def copy_of(path: Path) -> Path:
        return into / path.relative_to(path.anchor)

    copy_of(here).mkdir(parents=True)
    for parent in root.parents:  # For a path such as ../data/urls.txt.
        for entry in _entries(parent)[:_MAX_FOLDER_ENTRIES]:
            if not copy_of(entry).exists():
                copy_of(entry).symlink_to(entry)
    folders, bytes_left, files_left = deque([root]), _MAX_BYTES, _MAX_FILES
    while folders:
        for entry in _entries(folders.popleft()):
            if entry.name in _LEFT_OUT:
                continue
            is_linked = entry.is_symlink() or str(entry) == large
            may_copy = files_left > 0 and not is_linked and os.access(entry, os.R_OK)
            if here.is_relative_to(entry) or (may_copy and _is_own_folder(entry)):
                copy_of(entry).mkdir(exist_ok=True)
                folders.append(entry)
            elif may_copy and entry.is_file() and (size := entry.stat().st_size) <= bytes_left:
                shutil.copy2(entry, copy_of(entry))
                bytes_left -= size
            else:
                copy_of(entry).symlink_to(entry)
            files_left -= 1
    return copy_of(root), copy_of(here)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []


def _is_own_folder(path: Path) -> bool:
    if not path.is_dir() or path.name.startswith(".") or (path / "pyvenv.cfg").exists():
        return False
    return len(_entries(path)) <= _MAX_FOLDER_ENTRIES
