"""The requests that wait: all of them, a sample, or taking some out. No other module knows where they are.

Workers go on meanwhile, so a request that moves during a walk may be missed, or met twice.
`stored` is needed only for a queue that has spilled.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from msgspec.structs import replace

from . import backlog_parts, host_states, queue_parts
from .queue_parts import Part, Slice
from .run import Run
from .spill import Stored
from .url_patterns import Matcher, shown_host

SAMPLE_SIZE = 4000
_LISTS_OF_A_HOST, _SHORTEST_SLICE = 100, 5
_MOST_SLICES = 40  # Of one part: to reach an index deep in a list costs more than to read on from there.
_MOST_CHUNKS = 64  # Of a sample: each is a read from the store.
_READ_TOGETHER = 1000

Status = Literal["queued", "seed", "delayed", "suspect", "set aside", "in flight"]
_STATUSES: dict[str, Status] = {
    "queue": "queued",
    "loose": "queued",
    "chunk": "queued",
    "seeds": "seed",
    "delayed": "delayed",
    "suspects": "suspect",
    "leases": "in flight",
}


class Request(NamedTuple):
    url: str  # Like the host, it has no password.
    host: str | None  # None for a seed.
    status: Status
    weight: float = 1  # In a sample, the requests that it stands for.


class Matches(NamedTuple):
    waiting: int
    in_flight: int
    parts: list[Part]  # For `remove`.


def walk(run: Run, stored: Stored | None = None) -> Iterator[Request]:
    """A host's requests come in the order in which they will be fetched."""
    return _whole(run, (part for part in _all_parts(run) if part.kind != "leases"), stored)


def delayed(run: Run) -> Iterator[Request]:
    """The one that is due first comes first."""
    return _whole(run, (part for part in queue_parts.of_run(run) if part.kind == "delayed"))


def in_flight(run: Run) -> Iterator[Request]:
    return _whole(run, (part for part in queue_parts.of_run(run) if part.kind == "leases"))


def unguarded_workers(run: Run) -> int:
    """How many workers are of release 0.1.0, which refuses no request and counts no rate."""
    return sum(part.ignores_drops for part in queue_parts.of_run(run))


def sample(run: Run, stored: Stored | None = None) -> list[Request]:
    """About `SAMPLE_SIZE` requests from all over the queue, or all of a shorter one, at a fixed cost."""
    state, sampled = run.snapshot().state, host_states.sample(run)
    spilled_aside = state.spill.behind if state.spill and state.spill.is_aside else 0
    if spilled_aside:
        sampled = [replace(host, queued=host.queued + host.behind) for host in sampled]
    hosts = [host for host in sampled if host.queued]
    loose = [part for part in queue_parts.of_run(run) if part.kind != "leases"]
    aside = list(islice(queue_parts.set_aside(run), _LISTS_OF_A_HOST))
    for_hosts = state.queued - state.seeds - state.delayed - state.suspects
    for_hosts += spilled_aside - (state.set_aside if state.phase == "done" else 0)
    for_drawn = max(0, for_hosts - sum(host.queued for host in hosts if not host.is_drawn))
    drawn = sum(host.queued for host in hosts if host.is_drawn)
    shares = {host.name: host.queued * (for_drawn / drawn if host.is_drawn else 1) for host in hosts}

    lists = defaultdict[str, list[Part]](list)
    most_each = min(_LISTS_OF_A_HOST, math.ceil(SAMPLE_SIZE / (len(hosts) or 1)))
    for part in queue_parts.of_hosts(run, shares, most_each):
        lists[part.host or ""].append(part)
    stands_for = _shared_out(aside, state.set_aside - spilled_aside) | {
        part: float(part.size) for part in loose
    }
    lengths = {host.name: host.queued for host in hosts}
    estimated = {host.name for host in hosts if host.is_drawn}
    for name, parts in lists.items():
        # Workers have gone on since the host was counted, so its lists are believed if they are all here.
        is_whole = name not in estimated and len(parts) < most_each
        total = sum(part.size for part in parts) if is_whole else shares[name]
        stands_for |= _shared_out(parts, total, 0 if is_whole else lengths[name])
    stands_for = _with_few_chunks(stands_for)

    step = max(1, sum(stands_for.values()) / SAMPLE_SIZE)
    slices = (one for part, share in stands_for.items() for one in _spread(part, math.ceil(share / step)))
    found = defaultdict[Part, list[tuple[str, str]]](list)
    for part, rows in _read(run, slices, stored):
        found[part] += rows

    def weight(part: Part, count: int) -> float:
        """A list that was read whole may have become shorter meanwhile."""
        return stands_for[part] / (part.size if stands_for[part] / step >= part.size else count)

    return [
        request
        for part, rows in found.items()
        if rows
        for request in _requests(part, rows, weight(part, len(rows)))
    ]


def find(run: Run, matches: Matcher, stored: Stored | None = None) -> Matches:
    counts, parts = Counter[bool](), dict[Part, None]()
    for part, rows in _read(run, (Slice(part, 0, part.size) for part in _all_parts(run)), stored):
        if count := sum(matches(url) for url, _ in rows):
            counts[part.kind == "leases"] += count
            # A worker of 0.1.0 would queue the page's links, so it must lose the lease.
            if part.kind != "leases" or part.ignores_drops:
                parts[part] = None
    return Matches(counts[False], counts[True], list(parts))


def remove(
    run: Run, found: Matches, pattern: str, matches: Matcher, stored: Stored | None = None
) -> Iterator[int]:
    """Yields how many each step has removed. The drop of that pattern must be in force."""
    in_backlogs = dict.fromkeys(part for part in found.parts if part.kind in ("loose", "chunk"))
    yield from queue_parts.sift(run, (one for one in found.parts if one not in in_backlogs), pattern, matches)
    if in_backlogs:
        yield from backlog_parts.sift(run, in_backlogs, pattern, matches, stored)


def _all_parts(run: Run) -> Iterator[Part]:
    for hosts in host_states.scan(run):
        yield from queue_parts.of_hosts(run, (host.name for host in hosts if host.queued or host.behind))
    yield from queue_parts.set_aside(run)
    yield from queue_parts.of_run(run)


def _read(
    run: Run, slices: Iterable[Slice], stored: Stored | None
) -> Iterator[tuple[Part, list[tuple[str, str]]]]:
    """Each host's in their order, but with as few turns between Redis and the store as that allows."""
    later = iter(slices)
    while batch := list(islice(later, _READ_TOGETHER)):
        turns, last_turn = defaultdict[int, list[Slice]](list), Counter[str | None]()
        for one in batch:  # The odd turns are the store's.
            last_turn[one.part.host] += last_turn[one.part.host] % 2 != (one.part.kind == "chunk")
            turns[last_turn[one.part.host]].append(one)
        for turn, own in sorted(turns.items()):
            yield from backlog_parts.read(own, stored) if turn % 2 else queue_parts.read(run, own)


def _with_few_chunks(stands_for: dict[Part, float]) -> dict[Part, float]:
    """Draws chunks at even steps, each to stand for the requests of its step."""
    chunks = {part: share for part, share in stands_for.items() if part.kind == "chunk"}
    if len(chunks) <= _MOST_CHUNKS:
        return stands_for
    few = {part: share for part, share in stands_for.items() if part not in chunks}
    step, reached = sum(chunks.values()) / _MOST_CHUNKS, 0.0
    for part, share in chunks.items():
        if steps := round((reached + share) / step) - round(reached / step):
            few[part] = steps * step
        reached += share
    return few


def _whole(run: Run, parts: Iterable[Part], stored: Stored | None = None) -> Iterator[Request]:
    for part, rows in _read(run, (Slice(part, 0, part.size) for part in parts), stored):
        yield from _requests(part, rows)


def _requests(part: Part, rows: list[tuple[str, str]], weight: float = 1) -> list[Request]:
    status = "set aside" if part.is_aside else _STATUSES[part.kind]
    return [Request(url, shown_host(host) or None, status, weight) for url, host in rows]


def _shared_out(parts: list[Part], total: float, length: int = 0) -> dict[Part, float]:
    """Where the parts have less than their host's `length`, its chunks stand for the others too."""
    in_chunks = sum(part.size for part in parts if part.kind == "chunk")
    in_lists = sum(part.size for part in parts) - in_chunks
    stretch = max(1, (length - in_lists) / in_chunks) if in_chunks else 1
    sizes = {part: part.size * (stretch if part.kind == "chunk" else 1) for part in parts}
    return {part: total * size / (in_lists + stretch * in_chunks) for part, size in sizes.items()}


def _spread(part: Part, count: int) -> list[Slice]:
    """Slices of about so many requests in all, evenly spaced."""
    if count >= part.size:
        return [Slice(part, 0, part.size)]
    slices = min(_MOST_SLICES, math.ceil(count / _SHORTEST_SLICE))
    return [Slice(part, index * part.size // slices, count // slices) for index in range(slices)]
