"""The responses of earlier runs that a run can revalidate, and the holds that keep them in the store."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock

from msgspec import msgpack
from msgspec.structs import replace

from .. import holds
from ..dataset import Dataset
from ..errors import Damaged, Unavailable
from ..manifest import Manifest
from ..store import Store
from . import records
from .exchange import Capture, Exchange
from .parts import store_alone
from .reader import Archive

_MOST_ARCHIVES = 5
# A run is held only while this share of its records' bytes is in use. That bounds what deleted runs keep.
_LEAST_SHARE_IN_USE = 0.25
_CAPTURE = msgpack.Decoder(Capture)


class Original:
    """An earlier response, read and checked."""

    def __init__(self, capture: Capture, data: bytes, *, is_held: bool) -> None:
        self.capture, self.data, self.is_held = capture, data, is_held
        self.exchange: Exchange = records.decode(capture, data)

    def copy_to(self, dataset: Dataset) -> Capture:
        """Makes its records those of another run, for one that is not held."""
        return store_alone(dataset, replace(self.capture, run=dataset.number, offset=0), self.data)


class EarlierResponses:
    """Making one reads indexes into a temporary file. Every method blocks, and any thread may call it."""

    def __init__(self, dataset: Dataset) -> None:
        self.damage: list[str] = []  # What it had to pass over.
        self._dataset, self._store, self._lock = dataset, Store(dataset.objects), Lock()
        self._archive: Archive | None = None
        self._sealed, self._sizes = set[int](), Counter[int]()
        self._database = sqlite3.connect("", check_same_thread=False)
        try:
            self._fill()
        except sqlite3.Error as error:
            raise Unavailable(
                f"the earlier run's index cannot be copied to a temporary file: {error}"
            ) from None
        self._held: holds.Holds = holds.take(dataset, self._worth_holding()) if self._archive else {}
        self._sealed = set(filter(self._is_sealed, self._sealed))  # Only now: see `holds`.

    def find(self, fingerprint: str, variant: str) -> Original | None:
        query = "SELECT found_in, capture FROM originals WHERE key = ?"
        with self._lock:
            row = self._database.execute(query, (fingerprint + variant,)).fetchone()
        if not row or not self._archive:
            return None
        capture = _CAPTURE.decode(row[1])
        is_held = row[0] in self._sealed and capture.run in self._held
        return Original(capture, self._archive.data(capture), is_held=is_held)

    def _fill(self) -> None:
        self._database.execute(
            "CREATE TABLE originals (key TEXT PRIMARY KEY, found_in INT, run INT, bytes INT, capture BLOB)"
        )
        for manifest in reversed(list(self._latest_archived())):  # So a later capture replaces an earlier.
            try:
                self._archive = Archive(self._store, [manifest])
                self._database.executemany(
                    "REPLACE INTO originals VALUES (?, ?, ?, ?, ?)", self._rows(self._archive)
                )
                for number, size in holds.read(self._earlier(manifest.run)).items():
                    self._sizes[number] = size
            except Damaged as error:
                self.damage.append(str(error))
            else:
                # The files of a run that is not sealed may still be written anew.
                self._sealed |= {manifest.run} if manifest.seal else set()
        self._database.commit()

    def _latest_archived(self) -> Iterator[Manifest]:
        """Back to the last whole crawl: a run that failed or was cut short has only some of the pages."""
        crawl, left = self._dataset.crawl, _MOST_ARCHIVES
        for number in reversed([one for one in self._store.numbers(crawl) if one < self._dataset.number]):
            try:
                manifest = self._earlier(number).manifest()
            except Damaged as error:
                self.damage.append(str(error))
                continue
            if manifest and manifest.archive and manifest.archive.parts:
                yield manifest
                seal, left = manifest.seal, left - 1
                is_whole = seal and seal.outcome == "Succeeded" and not seal.shortfall
                if not left or (is_whole and not manifest.archive.loss and not manifest.continues):
                    return

    def _rows(self, archive: Archive) -> Iterator[tuple[str, int, int, int, bytes]]:
        for capture in archive.captures():
            original = capture.refers_to or capture
            is_copy = original is not capture and original.run == capture.run
            self._sizes[capture.run] += capture.length + (original.length if is_copy else 0)
            if original.method == "GET" and original.status == 200:
                key = capture.fingerprint + capture.variant
                yield key, capture.run, original.run, original.length, msgpack.encode(original)

    def _worth_holding(self) -> holds.Holds:
        in_use = Counter[int]()
        query = "SELECT found_in, run, SUM(bytes) FROM originals GROUP BY 1, 2"
        for found_in, number, size in self._database.execute(query):
            in_use[number] += size if found_in in self._sealed else 0
        sizes = {number: self._sizes[number] for number in sorted(in_use)}
        return {one: size for one, size in sizes.items() if 0 < _LEAST_SHARE_IN_USE * size <= in_use[one]}

    def _is_sealed(self, number: int) -> bool:
        with suppress(Damaged):
            return bool((manifest := self._earlier(number).manifest()) and manifest.seal)
        return False

    def _earlier(self, number: int) -> Dataset:
        return self._store.dataset(self._dataset.crawl, number)
