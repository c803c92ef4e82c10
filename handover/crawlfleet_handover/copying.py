"""The hand-over: write a segment, publish the manifest, and then let its items leave Redis."""

from math import inf
from time import monotonic

from msgspec import msgpack
from msgspec.structs import asdict, replace

from crawlfleet_frontier.cursor import Cursor, CursorLost
from crawlfleet_frontier.items import Gap, LogReader, StoredItem
from crawlfleet_frontier.run import Run
from crawlfleet_store import heartbeat
from crawlfleet_store.compression import Buffer
from crawlfleet_store.dataset import ITEMS, ORIGINALS, Dataset
from crawlfleet_store.errors import Conflict
from crawlfleet_store.manifest import Seal, Segment

from .archiving import ArchiveCopy
from .attaching import manifest_for

_CURSOR = "store"
_SEGMENT_BYTES = 32 * 2**20  # Before compression.
_SHARE_OF_REDIS = 8
# A slow run's segments cover a tenth of its age each, so that they stay few.
_LEAST_SECONDS, _MOST_SECONDS = 10, 3600


class HandOver:
    """Copies a run's item log to its dataset, for its leader or, once it is done, for anyone.

    The cursor in Redis says how far the dataset holds. It comes back behind together with the log, so the
    segments past it are dropped and written again. Every method blocks. After any error, make a new one.
    """

    def __init__(self, run: Run, dataset: Dataset, leader: str | None = None) -> None:
        self.run, self.dataset = run, dataset
        # In this order: then a frozen writer that wakes has either lost the cursor or an old version.
        found = dataset.read()
        self.cursor = Cursor(run, leader, _CURSOR, readers=[_CURSOR])
        self.cursor.refresh()
        snapshot = run.snapshot()
        if leader and snapshot.state.phase == "done":  # A worker that came too late would unseal the dataset.
            raise CursorLost("the run has ended")
        self.manifest, self._version = manifest_for(run, snapshot.state, dataset, found)
        self._started_at = monotonic() - (snapshot.now - snapshot.state.started_at) / 1000
        self._segment_bytes = min(run.memory().limit // _SHARE_OF_REDIS or _SEGMENT_BYTES, _SEGMENT_BYTES)
        self._log, self._draft = LogReader(run, self.cursor.position), _Draft(self.cursor.position + 1)
        self._archive = ArchiveCopy(run, leader, self.manifest.archive)
        self._beat_at, self._begun_at = -inf, inf

        held = tuple(segment for segment in self.manifest.segments if segment.last <= self.cursor.position)
        is_same = held == self.manifest.segments and self._archive.contents == self.manifest.archive
        seal = self.manifest.seal if not leader and is_same else None
        self._publish(held, self.cursor.position, seal, snapshot.state.continues, sweep=True)

    @property
    def has_draft(self) -> bool:
        """Whether items or captures have been read that are not stored yet."""
        return bool(self._draft.items or self._archive.draft)

    def step(self, *, flush: bool = False) -> bool:
        """Stores at most one segment, and with `flush` even a small one. Returns whether more may be due."""
        self.cursor.refresh()
        if monotonic() - self._beat_at >= heartbeat.SECONDS:
            heartbeat.write(self.dataset)
            self._beat_at = monotonic()
        while self._log.position < self.cursor.items and self._draft.size < self._segment_bytes:
            found = self._log.read(up_to=self.cursor.items)
            if isinstance(found, Gap):
                self._store_draft()
                return True
            if not isinstance(found, list) or not found:
                raise CursorLost("Redis has lost items that were read")
            self._draft.add(found)
        # After the items, so that no item is stored before the response that it came from.
        if not self._archive.catch_up(self._segment_bytes):
            self._store_draft(with_items=False)
            return True
        # With nothing left to write, no write would find out that the store has lost the dataset.
        if flush and not self.has_draft and not self._is_current():
            raise Conflict(f"{self.dataset.url} has changed since its last segment")
        has_news = self.has_draft or (flush and self._archive.contents != self.manifest.archive)
        if not has_news or not (flush or self._is_draft_due()):
            return False
        self._store_draft()
        return True

    def seal(self, seal: Seal) -> None:
        self.cursor.refresh()
        (captures := self._archive.log).refresh()
        if self.cursor.position != self.cursor.items or captures.stored != captures.last:
            raise CursorLost("the run has stored more items or captures")
        self._publish(self.manifest.segments, self.cursor.position, seal, self._continues(), sweep=True)

    def _is_current(self) -> bool:
        found = self.dataset.read()
        return found is not None and found.version == self._version

    def _is_draft_due(self) -> bool:
        patience = min(max(_LEAST_SECONDS, (monotonic() - self._started_at) / 10), _MOST_SECONDS)
        self._begun_at = min(self._begun_at, monotonic())
        is_large = self._draft.size + self._archive.draft.size >= self._segment_bytes
        return monotonic() - self._begun_at >= patience or self.cursor.is_full or is_large

    def _store_draft(self, *, with_items: bool = True) -> None:
        position = self._log.position if with_items else self.cursor.position
        added = [self._draft.store(self.dataset)] if with_items and self._draft.items else []
        self._archive.store_draft(self.dataset)
        self._publish((*self.manifest.segments, *added), position, None, self._continues())
        self._archive.log.trim()
        if with_items:
            self.cursor.move(position)
            self._log.settle(position)
            self._draft, self._begun_at = _Draft(position + 1), inf

    def _continues(self) -> int | None:
        return self.manifest.continues or self.run.snapshot().state.continues

    def _publish(
        self,
        segments: tuple[Segment, ...],
        position: int,
        seal: Seal | None,
        continues: int | None,
        *,
        sweep: bool = False,
    ) -> None:
        missing = position - sum(segment.items for segment in segments)
        changed = replace(
            self.manifest,
            segments=segments,
            missing_items=missing,
            seal=seal,
            continues=continues,
            archive=self._archive.contents,
        )
        self.manifest, self._version = self.dataset.publish(changed, self._version, sweep=sweep)


class _Draft:
    """The next segment."""

    def __init__(self, first: int) -> None:
        self.items = 0
        self._first, self._lines, self._originals = first, Buffer(), Buffer()

    @property
    def size(self) -> int:
        return self._lines.size + self._originals.size

    def add(self, piece: list[StoredItem]) -> None:
        self.items += len(piece)
        self._lines.add(b"\n".join([*(item.json for item in piece), b""]))
        if originals := {item.number: item.original for item in piece if item.original}:
            packed = msgpack.encode(originals)
            self._originals.add(len(packed).to_bytes(4) + packed)

    def store(self, dataset: Dataset) -> Segment:
        stem, originals = f"{self._first:012}", None
        if self._originals.size:
            originals = dataset.add_file(ORIGINALS, stem, "bin", self._originals.finish())
        file = dataset.add_file(ITEMS, stem, "jsonl", self._lines.finish())
        return Segment(**asdict(file), first=self._first, items=self.items, originals=originals)
