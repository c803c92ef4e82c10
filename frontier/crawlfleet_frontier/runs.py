"""The runs that a crawl has in Redis."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import cast

from . import server
from .errors import StateLost, translated
from .run import Run, crawl_prefix

KEPT_RUNS = 5  # With the current one.
_FREEING_SECONDS = 5
_MARGIN = 0.05  # Of Redis's memory: its clients' buffers count too, and come and go.


def numbers(client: server.Client, crawl: str) -> list[int]:
    """Oldest first."""
    with translated():
        return [int(number) for number in cast("list[bytes]", client.zrange(_index(crawl), 0, -1))]


def crawls(client: server.Client) -> list[str]:
    """The names of those that have runs. It scans all of Redis's keys, a few at a time."""
    head, _, tail = _index("*").partition("*")
    with translated():
        keys = set(client.scan_iter(match=_index("*"), count=1000))
    names = (key.decode(errors="replace").removeprefix(head).removesuffix(tail) for key in keys)
    return sorted(name for name in names if name and not {"{", "}"} & set(name))


def begin(run: Run) -> None:
    """Creates the run, and deletes those that are too old to keep."""
    for number in numbers(run.client, run.crawl):
        if number <= run.number - KEPT_RUNS and not _awaits_seal(Run(run.client, run.crawl, number)):
            delete(run.client, run.crawl, number)
        elif number < run.number:  # A worker of the first release would not do this as it takes over.
            restore_queue(Run(run.client, run.crawl, number))
    run.create()


def restore_queue(run: Run) -> None:
    """Puts back what a retry has set aside of a stopped run's queue."""
    with suppress(StateLost):  # It is being deleted.
        while (state := run.snapshot().state).set_aside:
            run.call("restore_queue", "update")
        if state.backlog:  # This marks it as backlog.lua says, which a leader of 0.1.0 has not done.
            run.call("restore_queue", "update")


def has_unfinished(client: server.Client, crawl: str) -> bool:
    with suppress(StateLost):
        return Run(client, crawl, max(numbers(client, crawl), default=0)).snapshot().state.phase != "done"
    return False


def unfinished(client: server.Client, crawl: str, taken: Callable[[], list[int]] = list) -> Run:
    """The latest run if it has not ended, or else a new one, with a number above those that are `taken`."""
    # A run is in Redis before it is elsewhere. Asked in this order, two workers come to the same number.
    elsewhere = [] if has_unfinished(client, crawl) else taken()
    latest = Run(client, crawl, max(numbers(client, crawl), default=0))
    if latest.number:
        latest.create()
        if latest.snapshot().state.phase != "done":
            return latest
    begin(run := Run(client, crawl, max([latest.number, *elsewhere]) + 1))
    return run


def delete(client: server.Client, crawl: str, number: int | None = None) -> None:
    """Deletes one run, or all that the crawl has."""
    prefix = crawl_prefix(crawl) + ("" if number is None else f"{number}:")
    with translated():
        node = server.node_of(client, prefix)
        # With the state gone first, no script writes a key behind the scan.
        for doomed in numbers(client, crawl) if number is None else [number]:
            node.unlink(f"{crawl_prefix(crawl)}{doomed}:state")
        keys = node.scan_iter(match=re.sub(r"([\\*?\[\]])", r"\\\1", prefix) + "*", count=1000)
        while batch := list(islice(keys, 1000)):
            node.unlink(*batch)
        if number is not None:
            node.zrem(_index(crawl), number)


def give_way(run: Run, size: float, keep: int | None = None) -> int | None:
    """Deletes the oldest run before this one, unless Redis has room for `size` bytes.

    Returns the number of that run, unless the store has it.

    What incremental crawls remember belongs to no run, and stays. So do a run that this one is
    taking over from, run `keep`, and the runs that either continues, whose items are a part of its output.
    """
    setup = run.snapshot().state.setup
    spared = {setup and setup.previous, *_continued_from(run, run.number), *_continued_from(run, keep)}
    earlier = (one for one in numbers(run.client, run.crawl) if one < run.number and one not in spared)
    oldest = next((one for one in earlier if not _is_in_use(Run(run.client, run.crawl, one))), None)
    if oldest is None:
        return None
    # Measured after the choice, so that workers that ask together delete one run between them.
    _wait_until_freed(run)
    if (memory := run.memory()).limit and memory.has_room(size + _MARGIN * memory.limit):
        return None
    is_sealed = False
    with suppress(StateLost):
        is_sealed = Run(run.client, run.crawl, oldest).snapshot().state.is_sealed
    delete(run.client, run.crawl, oldest)
    _wait_until_freed(run)
    return None if is_sealed else oldest


def why_deleted(deleted: int, current: int, memory: server.Memory) -> str:
    size = f", at {memory.limit / 2**20:,.0f} MB" if memory.limit else ""
    return (
        f"Run {deleted} was deleted, with its items, to make room for run {current}: Redis was full{size}. "
        "Give Redis more memory to keep more runs."
    )


def _continued_from(run: Run, number: int | None) -> Iterator[int]:
    """That run of the crawl, the one that it continues, and so on."""
    with suppress(StateLost):
        while number:
            yield number
            number = Run(run.client, run.crawl, number).snapshot().state.continues


def _wait_until_freed(run: Run) -> None:
    """Redis frees deleted keys in the background."""
    deadline = time.monotonic() + _FREEING_SECONDS
    with translated():
        while server.is_freeing(server.node_of(run.client, run.key("state"))) and time.monotonic() < deadline:
            time.sleep(0.02)


def _is_in_use(run: Run) -> bool:
    with suppress(StateLost):  # Its deletion has begun.
        return (snapshot := run.snapshot()).has_leader or snapshot.state.awaits_seal
    return False


def _awaits_seal(run: Run) -> bool:
    with suppress(StateLost):
        return run.snapshot().state.awaits_seal
    return False


def _index(crawl: str) -> str:
    return crawl_prefix(crawl) + "runs"
