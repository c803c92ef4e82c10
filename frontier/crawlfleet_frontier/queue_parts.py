"""Lists, reads and sifts the keys that hold requests, a bounded batch at a time. For queued.py alone."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from msgspec import Struct, msgpack

from .errors import FrontierError
from .run import Run
from .scripts import binary
from .url_patterns import Matcher, shown

_BATCH = 200


class Part(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str  # Of its key or, for a chunk, in its host's backlog.
    kind: Literal["queue", "loose", "chunk", "seeds", "delayed", "suspects", "leases"]
    size: int
    host: str | None = None
    priority: str | None = None
    is_aside: bool = False
    ignores_drops: bool = False  # These are the leases of a worker of 0.1.0.
    # How far sift_parts.lua has come.
    kept: int = 0
    is_renamed: bool = False


class Slice(NamedTuple):
    part: Part
    first: int
    size: int


def of_run(run: Run) -> list[Part]:
    """Those that belong to no host, but for what is set aside."""
    return _list(run)[0]


def set_aside(run: Run) -> Iterator[Part]:
    first, count = 0, 1
    while first < count:
        parts, (count,) = _list(run, aside=(first, _BATCH))
        yield from parts
        first += _BATCH


def of_hosts(run: Run, names: Iterable[str], most_each: int | None = None) -> Iterator[Part]:
    """A host has a list for each priority, and then its backlog. `most_each` holds for either."""
    wanted = deque((name, 0, most_each or _BATCH) for name in names)
    while wanted:
        parts, counts = _list(run, hosts=list(islice(wanted, _BATCH)), spread=bool(most_each))
        yield from parts
        for count in counts:
            name, first, _ = wanted.popleft()
            if not most_each and first + _BATCH < count:
                wanted.append((name, first + _BATCH, _BATCH))


def read(run: Run, slices: Iterable[Slice]) -> Iterator[tuple[Part, list[tuple[str, str]]]]:
    """Each request's URL as it is `shown`, and its host. A long slice comes in pieces."""
    later, batch = iter(slices), list[Slice]()
    while batch := batch + list(islice(later, _BATCH - len(batch))):
        replies = run.call("read_parts", "read", {"slices": batch})
        begun, batch = batch[: len(replies)], batch[len(replies) :]
        for (part, first, size), (has_ended, fields) in zip(begun, replies, strict=True):
            texts = [field.decode(errors="replace") for field in fields]
            yield part, (rows := list(zip(map(shown, texts[::2]), texts[1::2], strict=True)))
            if not has_ended:
                batch.insert(0, Slice(part, first + len(rows), size - len(rows)))


def sift(run: Run, parts: Iterable[Part], pattern: str, matches: Matcher) -> Iterator[int]:
    """Removes what matches, under the drop of that pattern. Yields how many, until the run closes."""
    later, batch, asked = iter(parts), list[Part](), list[bytes]()
    while batch := batch + list(islice(later, _BATCH - len(batch))):
        answers: dict[str, list[object]] = {"wanted": [], "unwanted": []}
        for url in set(asked):
            is_unwanted = matches(shown(url.decode(errors="replace")))
            answers["unwanted" if is_unwanted else "wanted"].append(binary(url))
        reply = run.call("sift_parts", "update", {"pattern": pattern, "parts": batch, **answers})
        if reply == b"ended":
            return
        if reply == b"undone":
            raise FrontierError("the drop was undone, or Redis lost it in a restart. Run it again to go on")
        removed, left, asked = reply
        batch = msgpack.decode(left, type=list[Part])
        yield removed


def _list(run: Run, **arguments: object) -> tuple[list[Part], list[int]]:
    return msgpack.decode(run.call("list_parts", "read", arguments), type=tuple[list[Part], list[int]])
