"""Drops requests by a regular expression: those that wait are removed, and workers refuse later ones."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import ResponseError

from . import queued, server
from .errors import FrontierError, translated
from .run import Run
from .spill import Stored
from .url_patterns import Matcher, matcher

MOST_DROPS = 30  # Every sync brings them.
_PASSES = 4
_DURABLE_MILLISECONDS = 3000


class Dropped(NamedTuple):
    removed: int
    in_flight: int  # Those that match, and that workers hold.


def checked(pattern: str) -> Matcher:
    if (matches := matcher(pattern))(""):
        raise FrontierError(
            "the regular expression matches the empty text, so it would drop every request. "
            "`crawlfleet stop` ends a run"
        )
    if pattern != pattern.encode(errors="replace").decode():
        raise FrontierError("the regular expression is not valid UTF-8")
    return matches


def drop(
    run: Run, pattern: str, on_counted: Callable[[int], None] = lambda _: None, stored: Stored | None = None
) -> Dropped:
    """Safe to repeat, and to interrupt: the drop is recorded first, and workers refuse what is left of it."""
    matches, removed = checked(pattern), 0
    _set(run, pattern, in_force=True)
    found = queued.find(run, matches, stored)
    on_counted(found.waiting)
    for _ in range(_PASSES):  # Requests that workers have moved meanwhile are found by the next.
        if found.parts:
            removed += sum(queued.remove(run, found, pattern, matches, stored))
            found = queued.find(run, matches, stored)
    return Dropped(removed, found.in_flight)


def undo(run: Run, pattern: str) -> None:
    """Later requests are fetched again. Those that were removed or refused do not come back."""
    _set(run, pattern, in_force=False)


def _set(run: Run, pattern: str, *, in_force: bool) -> None:
    text = pattern.encode(errors="replace").decode()
    match run.call("set_drop", "update", {"pattern": text, "in_force": in_force, "most": MOST_DROPS}):
        case b"ended":
            raise FrontierError(f"run {run.number} has ended or is finishing, and a drop holds for one run")
        case b"too many":
            raise FrontierError(f"a run takes {MOST_DROPS} drops, with those that were undone")
        case b"unknown":
            known = ", ".join(name for name, one in run.snapshot().state.drops.items() if one.in_force)
            raise FrontierError(f"run {run.number} has no such drop in force. It has: {known or 'none'}")
    _wait_for_disk(run)


def _wait_for_disk(run: Run) -> None:
    """Workers restore a drop that Redis loses, but there may be none. Redis may have no append-only file."""
    with translated(), suppress(ResponseError):
        node = server.node_of(run.client, run.key("state"))
        node.execute_command("WAITAOF", 1, 0, _DURABLE_MILLISECONDS)
