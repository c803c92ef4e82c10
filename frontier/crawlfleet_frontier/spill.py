"""Redis's side of moving queued requests to the store and back. lua/lib/backlog.lua has the layout.

Every call works in a full Redis, and may be made by anyone at any time: the scripts refuse what is stale.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha1
from io import BytesIO
from typing import Literal, NamedTuple, Protocol, Self

from msgspec import Struct, json

from . import durability, server
from .errors import translated
from .run import Run
from .scripts import binary
from .state import State

Room = Literal["plenty", "some", "none"]

_SWEEP_BATCH = 300


class Sizes(NamedTuple):
    """In bytes. Redis holds a batch several times while it moves, so a small Redis gets small batches."""

    batch: int
    chunk: int
    heads: int  # What the busiest hosts need between them. They may have three times that.

    @classmethod
    def for_redis(cls, limit: int) -> Self:
        batch = min(2**21, (limit or 2**30) // 32)
        return cls(batch, batch // 8, limit // 10)


class Chunk(NamedTuple):
    """Requests of one host and priority, in their order, as one frame of a segment."""

    host: str
    part: str  # As the host's backlog names it.
    segment: str
    offset: int
    length: int
    requests: int
    size: int  # Before compression.

    @classmethod
    def of(cls, host: str, part: str) -> Self:
        _, _, segment, offset, length, requests, size = part.split()
        return cls(host, part, segment, int(offset), int(length), int(requests), int(size))


class Cut(NamedTuple):
    """Requests that were read from a loose list, and are still in it."""

    list: str
    requests: int
    packed: bytes  # A msgpack array of their entries.


class _Written(Struct, omit_defaults=True, gc=False):
    """A new chunk, and where its requests were read: in a `list`, or in the chunk `part` of `host`."""

    offset: int
    length: int
    count: int
    bytes: int
    read: int  # More than `count` if a drop has left some out.
    read_bytes: int = 0
    list: str | None = None
    digest: str | None = None
    host: str | None = None
    part: str | None = None


class Noted(NamedTuple):
    moved: int  # The requests that were taken from their places.
    dropped: int  # Those of them that are in no new chunk.


class Stored(Protocol):
    """The store's side. Its faults pass through."""

    def new_segment(self) -> str: ...

    def write(self, segment: str, contents: Iterable[bytes]) -> list[tuple[int, int]]:
        """Returns the offset and the length of each."""

    def read(self, chunks: Sequence[Chunk]) -> dict[Chunk, bytes]:
        """It leaves out those whose segment has been used up and deleted since they were named."""


class Plan(NamedTuple):
    cursor: str
    promoted: int  # Requests that needed no store.
    chunks: list[Chunk]


def hold(run: Run, holder: str, seconds: float, fault: str | None = None) -> State | None:
    """Takes or keeps the mover's lock, unless another has it. With no time, gives it up."""
    state = run.call("hold_mover", "update", {"holder": holder, "time": int(seconds * 1000), "fault": fault})
    return json.decode(state, type=State) if state else None


def shorten_heads(run: Run, cursor: str, head_bytes: int, enough_hosts: int) -> str | None:
    arguments = {"cursor": cursor, "head_bytes": head_bytes, "enough_hosts": enough_hosts}
    return found.decode() if (found := run.call("shorten_heads", "update", arguments)) else None


def draft(
    run: Run, segment: str, sizes: Sizes, lists: Sequence[str] | None = None, least_bytes: int = 0
) -> list[Cut]:
    """From those loose lists, or else from the longest, unless they have less than `least_bytes`."""
    amounts = {"bytes": sizes.batch, "chunk_bytes": sizes.chunk, "least_bytes": least_bytes}
    flat, joined = run.call("draft_segment", "update", {"segment": segment, "lists": lists, **amounts})
    read, cuts = BytesIO(joined).read, zip(flat[::3], flat[1::3], flat[2::3], strict=True)
    return [Cut(name.decode(), requests, read(size)) for name, requests, size in cuts]


def write(
    run: Run,
    stored: Stored,
    segment: str,
    pieces: Sequence[tuple[Cut | Chunk, int, bytes]],
    pattern: str | None = None,
) -> Noted:
    """Writes a draft. Each piece is a source, and the number and the msgpack of its entries that stay."""
    places = stored.write(segment, (packed if count else b"" for _, count, packed in pieces))
    chunks = []
    for (source, count, packed), (offset, length) in zip(pieces, places, strict=True):
        chunks.append(new := _Written(offset, length, count, len(packed), source.requests))
        if isinstance(source, Chunk):
            new.host, new.part = source.host, source.part
        else:
            new.list, new.read_bytes = source.list, len(source.packed)
            new.digest = sha1(source.packed, usedforsecurity=False).hexdigest()
    return Noted(
        *run.call("note_spilled", "update", {"segment": segment, "chunks": chunks, "pattern": pattern})
    )


def plan_refill(run: Run, room: Room, size: int, enough_hosts: int, cursor: str | None) -> Plan:
    arguments = {"room": room, "bytes": size, "enough_hosts": enough_hosts, "cursor": cursor}
    next_cursor, promoted, flat = run.call("plan_refill", "update", arguments)
    chunks = [
        Chunk.of(host.decode(), part.decode()) for host, part in zip(flat[::2], flat[1::2], strict=True)
    ]
    return Plan(next_cursor.decode(), promoted, chunks)


def refill(run: Run, contents: dict[Chunk, bytes]) -> int:
    loaded = [(chunk.host, chunk.part, binary(packed)) for chunk, packed in contents.items()]
    return int(run.call("refill", "update", {"chunks": loaded}))


def is_needed(run: Run, segment: str) -> bool:
    """A reader that was slow may find a segment gone that is no longer needed."""
    with translated():
        return bool(server.node_of(run.client, run.key("state")).hexists(run.key("segments"), segment))


def unneeded(run: Run, segments: list[str], grace: float) -> Iterator[list[str]]:
    """Those of the segments that not even a Redis that comes back behind will need. Delete each batch."""

    def condemn(names: list[str]) -> set[tuple[bytes, int]]:
        arguments = {"segments": names, "grace": grace * 1000, "number": run.number}
        flat = run.call("condemn_segments", "update", arguments)
        return set(zip(flat[::2], flat[1::2], strict=True))

    def batches(names: list[str]) -> Iterator[list[str]]:
        return (names[first : first + _SWEEP_BATCH] for first in range(0, len(names), _SWEEP_BATCH))

    due = {one for batch in batches(segments) for one in condemn(batch)}
    safe_until = durability.lasts_until(run) if due else 0
    for batch in batches([name.decode() for name, since in due if since <= safe_until]):
        # A verdict with another time is that of a Redis that has come back behind meanwhile.
        names = [name.decode() for name, _ in condemn(batch) & due]
        run.call("condemn_segments", "update", {"forget": names})
        yield names
