"""One file of a feed, which appears whole or not at all."""

import glob
import inspect
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from msgspec import Struct
from scrapy.extensions.feedexport import FeedSlot, FileFeedStorage
from twisted.internet.defer import Deferred

from crawlfleet_store.folder import sync_to_disk

from ..compat import feeds
from ..runtime import eventloop


class Refusals(Struct, frozen=True):
    """The items at which a feed's filter or exporter has raised."""

    count: int = 0
    first: str = ""

    def __add__(self, later: "Refusals") -> "Refusals":
        return Refusals(self.count + later.count, self.first or later.first)


class Batch:
    """All but `store` block. A remote storage uploads at the end, and a local one is given a draft."""

    def __init__(self, slot: FeedSlot) -> None:
        self.slot = slot
        self.refusals = Refusals()
        self._draft: _Draft | None = None
        if isinstance(storage := slot.storage, FileFeedStorage):
            path = Path(storage.path)
            if path.is_file() or not path.exists():  # A pipe or a device must not be replaced.
                self._draft = _Draft(storage)

    def add(self, item: Any, *, is_substitute: bool = False) -> None:
        feeds.export_whole(self.slot, item, must_parse=is_substitute)
        self.slot.itemcount += 1

    def bytes_to_keep(self, older_than: float) -> int:
        """The size of the file that the feed appends to."""
        if self._draft and self._draft.appends:
            with suppress(FileNotFoundError):
                status = self._draft.target.stat()
                return status.st_size if status.st_mtime < older_than else 0
        return 0

    async def store(self, kept_bytes: int) -> None:
        storing: object = self.slot.storage.store(
            await eventloop.in_thread(lambda: feeds.finished_file(self.slot))
        )
        if isinstance(storing, Deferred):
            await eventloop.wait(storing)
        elif inspect.isawaitable(storing):
            await storing
        if draft := self._draft:
            await eventloop.in_thread(lambda: draft.publish(kept_bytes))

    def discard(self) -> None:
        if self._draft:
            self._draft.discard()


class _Draft:
    """A hidden file beside the feed's own, which takes its place by a rename."""

    def __init__(self, storage: FileFeedStorage) -> None:
        self._storage, self._given_path = storage, storage.path
        self.target, self.appends = Path(storage.path).resolve(), storage.write_mode == "ab"
        for leftover in self.target.parent.glob(f".{glob.escape(self.target.name)}.*.draft"):
            leftover.unlink(missing_ok=True)  # A dead leader's. One that was only frozen now cannot publish.
        self._path, self._joined = (
            self.target.with_name(f".{self.target.name}.{uuid4().hex[:8]}.draft") for _ in range(2)
        )
        storage.path = str(self._path)

    def publish(self, kept_bytes: int) -> None:
        whole = self._path
        if kept_bytes and self.target.exists():
            whole = shutil.copyfile(self.target, self._joined)
            with self._path.open("rb") as new, whole.open("ab") as joined:
                joined.truncate(min(kept_bytes, joined.tell()))
                shutil.copyfileobj(new, joined)
        sync_to_disk(whole)
        whole.replace(self.target)
        sync_to_disk(self.target.parent)  # Its items may leave Redis next.
        self.discard()
        self._storage.path = self._given_path

    def discard(self) -> None:
        for path in (self._path, self._joined):
            with suppress(OSError):
                path.unlink()
