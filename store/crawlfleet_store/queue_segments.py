"""`NAME/queue/`: the queued requests that Redis has no room for. Only Redis knows what is where in them.

They belong to the crawl, and not to a dataset, because a run can take over the queue of the one before.
"""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from uuid import uuid4

from .compression import compress, decompress
from .errors import Damaged, Unavailable
from .names import folder_name
from .objects import Objects

_FILE = re.compile(r"(\d+-[0-9a-f]{12})\.zst")
_PARALLEL_READS = 8
_WIDEST_GAP = 16 * 1024  # Between two frames that are read together.


class Frame(NamedTuple):
    segment: str
    offset: int
    length: int


class DamagedSegment(Damaged):
    def __init__(self, segment: str, message: str) -> None:
        super().__init__(message)
        self.segment = segment


def new_name(run: int) -> str:
    return f"{run}-{uuid4().hex[:12]}"


def writer_of(segment: str) -> int:
    """The number of the run that wrote it. Only that run and later ones can need it."""
    return int(segment.partition("-")[0])


class QueueSegments:
    """Every method blocks, and raises a `StoreError` where it fails."""

    def __init__(self, objects: Objects, crawl: str) -> None:
        self._objects, self._crawl_folder = objects, folder_name(crawl)
        self._folder = f"{self._crawl_folder}/queue"

    def names(self) -> list[str]:
        files = (path.rpartition("/")[2] for path in self._objects.paths(self._folder))
        return [found[1] for file in files if (found := _FILE.fullmatch(file))]

    def write(self, segment: str, contents: Iterable[bytes]) -> list[Frame]:
        """Each content is a frame of its own, so that it can be read alone. An empty one takes no room."""
        frames, parts, offset = [], [content and compress(content) for content in contents], 0
        for part in parts:
            frames.append(Frame(segment, offset, len(part)))
            offset += len(part)
        if offset:
            self._objects.put(self._path(segment), b"".join(parts))
        return frames

    def read(self, frames: Sequence[Frame]) -> list[bytes]:
        spans: list[list[Frame]] = []
        for frame in sorted(frames):
            last = spans[-1][-1] if spans else None
            if last and last.segment == frame.segment and frame.offset - _end(last) <= _WIDEST_GAP:
                spans[-1].append(frame)
            else:
                spans.append([frame])
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            contents = dict(pair for pairs in pool.map(self._read_span, spans) for pair in pairs)
        return [contents[frame] for frame in frames]

    def delete(self, segments: Iterable[str]) -> None:
        self._objects.delete([self._path(segment) for segment in segments])

    def _read_span(self, frames: list[Frame]) -> list[tuple[Frame, bytes]]:
        segment, start, _ = frames[0]
        place, length = f"{self._objects.url}/{self._path(segment)}", _end(frames[-1]) - start
        data = self._objects.get_range(self._path(segment), start, length)
        if data is None and not self._objects.folders(self._crawl_folder):  # As when a volume is not mounted.
            raise Unavailable(f"the store {self._objects.url} has nothing of this crawl, not even {place}")
        if data is None or len(data) < length:
            raise DamagedSegment(segment, f"{place} is {'missing' if data is None else 'cut short'}")
        try:
            return [(one, decompress(data[one.offset - start : _end(one) - start], place)) for one in frames]
        except Damaged as error:
            raise DamagedSegment(segment, str(error)) from None

    def _path(self, segment: str) -> str:
        return f"{self._folder}/{segment}.zst"


def _end(frame: Frame) -> int:
    return frame.offset + frame.length
