"""The archive's share of the hand-over: from the capture log to the parts that a manifest names."""

from msgspec import msgpack

from crawlfleet_frontier.captures import CaptureLog
from crawlfleet_frontier.run import Run
from crawlfleet_store.archive.exchange import Capture
from crawlfleet_store.archive.parts import PartDraft
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.manifest import ArchiveContents

_PACKED = msgpack.Decoder(tuple[Capture, bytes])


def packed(capture: Capture, data: bytes = b"") -> bytes:
    """For the capture log. `data` is empty for a capture that has a file of its own."""
    return msgpack.encode((capture, data))


class ArchiveCopy:
    """As with items, Redis says how far the store holds, and the parts past that are written again."""

    def __init__(self, run: Run, leader: str | None, found: ArchiveContents | None) -> None:
        self.log = CaptureLog(run, leader)
        self._parts = tuple(part for part in (found.parts if found else ()) if part.last <= self.log.stored)
        self.draft = PartDraft(self.log.stored + 1)

    def catch_up(self, size: int) -> bool:
        """Reads all that has been committed so far. Returns False if the draft reaches the size first."""
        self.log.refresh()
        last = self.log.last
        while self.log.position < last and self.draft.size < size:
            for one in self.log.read():
                self.draft.add(*_PACKED.decode(one))
        return self.log.position >= last

    def store_draft(self, dataset: Dataset) -> None:
        """Publish `contents` next, and then trim the log."""
        if self.draft:
            self._parts += (self.draft.store(dataset),)
            self.draft = PartDraft(self.log.position + 1)

    @property
    def contents(self) -> ArchiveContents | None:
        loss = None
        if lost := self.log.position - len(self.draft) - sum(part.captures for part in self._parts):
            loss = f"the store has lost {lost:,} of the archive's responses"
        elif pages := self.log.unarchived_pages:
            loss = f"the archive lacks {pages:,} pages, which a worker without FLEET_ARCHIVE fetched"
        return ArchiveContents(parts=self._parts, loss=loss) if self.log.exists else None
