"""The chunks of a run's queue, as the frontier asks for them and the store has them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from crawlfleet_frontier import spill
from crawlfleet_frontier.run import Run
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.queue_segments import DamagedSegment, Frame, QueueSegments, new_name


class StoredQueue:
    """It opens the store only once it needs it, which a queue that has not spilled never does."""

    def __init__(self, run: Run, dataset: Callable[[], Dataset]) -> None:
        self._run, self._dataset = run, dataset

    @cached_property
    def _segments(self) -> QueueSegments:
        return QueueSegments((dataset := self._dataset()).objects, dataset.crawl)

    def new_segment(self) -> str:
        return new_name(self._run.number)

    def write(self, segment: str, contents: Iterable[bytes]) -> list[tuple[int, int]]:
        return [(frame.offset, frame.length) for frame in self._segments.write(segment, contents)]

    def read(self, chunks: Sequence[spill.Chunk]) -> dict[spill.Chunk, bytes]:
        while chunks:
            try:
                frames = [Frame(one.segment, one.offset, one.length) for one in chunks]
                return dict(zip(chunks, self._segments.read(frames), strict=True))
            except DamagedSegment as error:
                if spill.is_needed(self._run, error.segment):
                    raise
                chunks = [one for one in chunks if one.segment != error.segment]
        return {}
