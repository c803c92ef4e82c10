"""The requests that wait: all of them, a sample, or taking some out. No other module knows where they are.

Workers go on meanwhile, so a request that moves during a walk may be missed, or met twice.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from . import host_states, queue_parts
from .queue_parts import Part, Slice
from .run import Run
from .url_patterns import Matcher, shown_host

SAMPLE_SIZE = 4000
_LISTS_OF_A_HOST, _SHORTEST_SLICE = 100, 5
_MOST_SLICES = 40  # Of one part: to reach an index deep in a list costs more than to read on from there.

Status = Literal["queued", "seed", "delayed", "suspect", "set aside", "in flight"]
_STATUSES: dict[str, Status] = {
    "queue": "queued",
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


def walk(run: Run) -> Iterator[Request]:
    """A host's requests come in the order in which they will be fetched."""
    return _whole(run, (part for part in _all_parts(run) if part.kind != "leases"))


def delayed(run: Run) -> Iterator[Request]:
    """The one that is due first comes first."""
    return _whole(run, (part for part in queue_parts.of_run(run) if part.kind == "delayed"))


def in_flight(run: Run) -> Iterator[Request]:
    return _whole(run, (part for part in queue_parts.of_run(run) if part.kind == "leases"))


def unguarded_workers(run: Run) -> int:
    """How many workers are of release 0.1.0, which refuses no request and counts no rate."""
    return sum(part.ignores_drops for part in queue_parts.of_run(run))


def sample(run: Run) -> list[Request]:
    """About `SAMPLE_SIZE` requests from all over the queue, or all of a shorter one, at a fixed cost."""
    state, hosts = run.snapshot().state, [host for host in host_states.sample(run) if host.queued]
    loose = [part for part in queue_parts.of_run(run) if part.kind != "leases"]
    aside = list(islice(queue_parts.set_aside(run), _LISTS_OF_A_HOST))
    for_hosts = state.queued - state.seeds - state.delayed - state.suspects
    for_hosts -= state.set_aside if state.phase == "done" else 0
    for_drawn = max(0, for_hosts - sum(host.queued for host in hosts if not host.is_drawn))
    drawn = sum(host.queued for host in hosts if host.is_drawn)
    shares = {host.name: host.queued * (for_drawn / drawn if host.is_drawn else 1) for host in hosts}

    lists = defaultdict[str, list[Part]](list)
    most_each = min(_LISTS_OF_A_HOST, math.ceil(SAMPLE_SIZE / (len(hosts) or 1)))
    for part in queue_parts.of_hosts(run, shares, most_each):
        lists[part.host or ""].append(part)
    stands_for = _shared_out(aside, state.set_aside) | {part: float(part.size) for part in loose}
    estimated = {host.name for host in hosts if host.is_drawn}
    for name, parts in lists.items():
        # Workers have gone on since the host was counted, so its lists are believed if they are all here.
        is_whole = name not in estimated and len(parts) < most_each
        stands_for |= _shared_out(parts, sum(part.size for part in parts) if is_whole else shares[name])

    step = max(1, sum(stands_for.values()) / SAMPLE_SIZE)
    slices = (one for part, share in stands_for.items() for one in _spread(part, math.ceil(share / step)))
    found = defaultdict[Part, list[tuple[str, str]]](list)
    for part, rows in queue_parts.read(run, slices):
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


def find(run: Run, matches: Matcher) -> Matches:
    counts, parts = Counter[bool](), dict[Part, None]()
    for part, rows in queue_parts.read(run, (Slice(part, 0, part.size) for part in _all_parts(run))):
        if count := sum(matches(url) for url, _ in rows):
            counts[part.kind == "leases"] += count
            # A worker of 0.1.0 would queue the page's links, so it must lose the lease.
            if part.kind != "leases" or part.ignores_drops:
                parts[part] = None
    return Matches(counts[False], counts[True], list(parts))


def remove(run: Run, found: Matches, pattern: str, matches: Matcher) -> Iterator[int]:
    """Yields how many each step has removed. The drop of that pattern must be in force."""
    return queue_parts.sift(run, found.parts, pattern, matches)


def _all_parts(run: Run) -> Iterator[Part]:
    for hosts in host_states.scan(run):
        yield from queue_parts.of_hosts(run, (host.name for host in hosts if host.queued))
    yield from queue_parts.set_aside(run)
    yield from queue_parts.of_run(run)


def _whole(run: Run, parts: Iterable[Part]) -> Iterator[Request]:
    for part, rows in queue_parts.read(run, (Slice(part, 0, part.size) for part in parts)):
        yield from _requests(part, rows)


def _requests(part: Part, rows: list[tuple[str, str]], weight: float = 1) -> list[Request]:
    status = "set aside" if part.is_aside else _STATUSES[part.kind]
    return [Request(url, shown_host(host) or None, status, weight) for url, host in rows]


def _shared_out(parts: list[Part], total: float) -> dict[Part, float]:
    size = sum(part.size for part in parts)
    return {part: total * part.size / size for part in parts}


def _spread(part: Part, count: int) -> list[Slice]:
    """Slices of about so many requests in all, evenly spaced."""
    if count >= part.size:
        return [Slice(part, 0, part.size)]
    slices = min(_MOST_SLICES, math.ceil(count / _SHORTEST_SLICE))
    return [Slice(part, index * part.size // slices, count // slices) for index in range(slices)]
