"""The hosts that have work, and what holds each of them back."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, msgpack

from .run import Run

_BATCH = 500


class HostState(Struct, frozen=True, gc=False):
    """Times are in milliseconds."""

    name: str
    queued: int
    busy: int  # Its slots that workers hold.
    concurrency: int
    rate: float  # Its requests that workers have taken in a second, of late. One of 0.1.0 does not count.
    next_at: float
    delay: float
    delay_by: Literal["settings", "robots", "throttle"]
    is_backoff: bool
    cause: str | None = None  # Of the back-off.
    behind: int = 0  # Its backlog, which counts in `queued` unless a retry has set it aside.
    is_drawn: bool = False  # It was drawn by lot, and stands for other hosts too.


def scan(run: Run) -> Iterator[list[HostState]]:
    """All of them, a batch at a time."""
    cursor, seen = "0", set[str]()
    while True:
        cursor, hosts = _read(run, cursor=cursor)
        yield [host for host in hosts if host.name not in seen]  # A scan may repeat itself.
        seen.update(host.name for host in hosts)
        if cursor == "0":
            return


def sample(run: Run) -> list[HostState]:
    """All of them if they are few. Or else those that matter most, and some that are drawn by lot."""
    return _read(run)[1]


def _read(run: Run, **arguments: str) -> tuple[str, list[HostState]]:
    reply = run.call("read_hosts", "read", {"count": _BATCH, **arguments})
    return msgpack.decode(reply, type=tuple[str, list[HostState]])
