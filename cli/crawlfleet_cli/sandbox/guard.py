"""Stops the project's code before it changes a file, or reaches a server, outside the sandbox.

It rests on Python's audit events, so it guards against accidents. It cannot see into a library in C.
"""

import os
import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import urlsplit

from crawlfleet_worker.bootstrap import blame, project

from .current import refuse, sandbox

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each event, where its arguments have a path, and the descriptor of the folder that the path is in.
_PATHS: dict[str, list[tuple[int, int | None]]] = {
    "open": [(0, None)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(1, 3)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "shutil.rmtree": [(0, 1)],
    "sqlite3.connect": [(0, None)],
}

_components: dict[str, str] = {}  # The package of each, by the name of its class.
_handlers: list[str] = []


def enter() -> None:
    os.chdir(sandbox().cwd)
    project.add_to_path(Path(sandbox().project))  # The project may also be installed.
    if not sandbox().permissions.allows_writes:
        sys.addaudithook(_audit)


def watch(components: list[type]) -> None:
    """The code of installed components counts as the project's."""
    _components.update({cls.__name__: cls.__module__.partition(".")[0] for cls in components})


def let_download(handlers: list[str]) -> None:
    _handlers.extend(handlers)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _PATHS:
        if event != "open" or arguments[2] & _WRITING:
            for at, folder_at in _PATHS[event]:
                if folder_at is None or arguments[folder_at] in (None, -1):
                    _check_path(event, arguments[at])
    elif event in ("socket.connect", "socket.sendto"):
        _check_address(arguments[1])


def _check_path(event: str, given: Any) -> None:
    if isinstance(given, int):
        return
    name = os.fsdecode(given)
    if event == "sqlite3.connect" and name.startswith("file:"):
        if "mode=ro" in name:
            return
        name = urlsplit(name).path
    path = os.path.realpath(name)
    if path.startswith((f"{sandbox().folder}/", "/dev/", "/proc/")) and not path.startswith("/dev/shm/"):
        return
    if not (event == "os.mkdir" and os.access(path, os.F_OK)):
        _stop_project(f"write to {path}")
        raise PermissionError(f"crawlfleet {sandbox().command} does not write to {path}")


def _check_address(address: Any) -> None:
    redis = urlsplit(os.environ["FLEET_REDIS_URL"])
    if address == (redis.hostname, redis.port):
        return
    if sandbox().is_online and any(_is_download(frame) for frame, _ in _stack()):
        return
    _stop_project(f"connect to {':'.join(map(str, address[:2])) if isinstance(address, tuple) else address}")
    if not sandbox().is_online:
        raise PermissionError(f"crawlfleet {sandbox().command} replays with no network")


def _stop_project(action: str) -> None:
    """Returns if the project has no part in the action."""
    frames = [(frame, line) for frame, line in _stack() if _is_projects(frame)]
    if not frames:
        return
    place = blame.users_line([(frame.f_code.co_filename, line) for frame, line in reversed(frames)])
    classes = (type(frame.f_locals.get("self")).__name__ for frame, _ in frames)
    component = next((name for name in classes if name in _components), None)
    refuse(
        f"{component or 'the project'} was about to {action}, which is outside its temporary copy ({place}). "
        "It was stopped first. "
        + (f"Give --skip {component} to {sandbox().command} without it, or" if component else "Give")
        + f" --allow-writes to let that happen{sandbox().repeats}."
    )


def _stack() -> list[tuple[FrameType, int]]:
    return list(traceback.walk_stack(sys._getframe()))


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_projects(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_component = _package(frame) in _components.values() and not blame.is_framework(file)
    return is_component or file.startswith(sandbox().project)


def _is_download(frame: FrameType) -> bool:
    """Whether the frame is a download handler's, or in the library that one comes from."""
    cls, is_installed = (
        frame.f_code.co_qualname.partition(".")[0],
        sandbox().project not in frame.f_code.co_filename,
    )
    return cls == "DownloadHandlers" or any(
        path.endswith(f".{cls}") or (is_installed and path.startswith(f"{_package(frame)}."))
        for path in _handlers
    )
