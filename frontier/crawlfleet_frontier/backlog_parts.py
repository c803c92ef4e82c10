"""Reads and sifts the parts of the hosts' backlogs, which may be in the store. For queued.py alone."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import DecodeError, Raw, Struct, msgpack

from . import spill, staging
from .errors import FrontierError
from .queue_parts import Part, Slice
from .run import Run
from .spill import Chunk, Cut, Stored
from .url_patterns import Matcher, shown

_LISTS = 200
_HEADER_BYTES = {0xD9: 2, 0xDA: 3, 0xDB: 5}  # Of a msgpack string. A short one has 1.


class _Payload(Struct, array_like=True, gc=False):
    url: str


_decode_entries, _decode_payload = msgpack.Decoder(list[Raw]).decode, msgpack.Decoder(_Payload).decode


def read(slices: list[Slice], stored: Stored | None) -> Iterator[tuple[Part, list[tuple[str, str]]]]:
    """As `queue_parts.read`, for slices of chunks."""
    for batch in staging.batches((one, _chunk(one.part).size, 10) for one in slices):
        contents = _required(stored).read(list({_chunk(one.part) for one in batch}))
        for part, first, size in batch:
            if packed := contents.get(chunk := _chunk(part)):
                yield part, [(_url(one), chunk.host) for one in _decode_entries(packed)[first : first + size]]


def sift(
    run: Run, parts: Iterable[Part], pattern: str, matches: Matcher, stored: Stored | None
) -> Iterator[int]:
    """Writes what stays of each part to the store as new chunks, in its place. Yields how many it removed."""
    parts, sizes = list(parts), spill.Sizes.for_redis(run.memory().limit)

    def rewrite(segment: str, contents: Iterable[tuple[Cut | Chunk, bytes]]) -> spill.Noted:
        kept = [(source, _without(matches, packed)) for source, packed in contents]
        pieces = [(source, len(entries), msgpack.encode(entries)) for source, entries in kept]
        return spill.write(run, _required(stored), segment, pieces, pattern)

    chunks = (_chunk(part) for part in parts if part.kind == "chunk")
    for batch in staging.batches((chunk, chunk.size, 10) for chunk in chunks):
        spill.draft(run, segment := _required(stored).new_segment(), sizes, lists=[])
        yield rewrite(segment, _required(stored).read(batch).items()).dropped

    loose = [part for part in parts if part.kind == "loose"]
    for first in range(0, len(loose), _LISTS):
        left = Counter(
            {part.name.removeprefix("loose:"): part.size for part in loose[first : first + _LISTS]}
        )
        while left := +left:  # Workers may add to a list for as long as this takes from it.
            cuts = spill.draft(run, segment := _required(stored).new_segment(), sizes, lists=list(left))
            if not (noted := rewrite(segment, ((cut, cut.packed) for cut in cuts))).moved:
                break
            for cut in cuts:
                left[cut.list] -= cut.requests
            yield noted.dropped


def _chunk(part: Part) -> Chunk:
    return Chunk.of(part.host or "", part.name)


def _without(matches: Matcher, packed: bytes) -> list[Raw]:
    return [entry for entry in _decode_entries(packed) if not matches(_url(entry))]


def _url(entry: Raw) -> str:
    """Nothing else of a request is decoded, since it may hold pickles."""
    view = memoryview(entry)
    try:
        return shown(_decode_payload(view[_HEADER_BYTES.get(view[0], 1) + 1 :]).url)  # After the deaths.
    except (DecodeError, UnicodeDecodeError):
        return ""


def _required(stored: Stored | None) -> Stored:
    if not stored:
        raise FrontierError("a part of the queue is in the run's store, which was not given")
    return stored
