"""Reads a run's archive. Whatever is cut, damaged or missing raises `Damaged`, with the file's name."""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Self

import msgspec

from ..dataset import Dataset
from ..errors import Damaged
from ..errors import NoArchive as NoArchive
from ..manifest import ArchivePart, Manifest
from ..store import Store
from . import records, revisits
from .exchange import Capture, Exchange

_PARALLEL_READS = 8
_LINES = msgspec.json.Decoder(Capture)


class Archive:
    """A run's captures, after those of the runs that it continues, in the order of their commits.

    Every method blocks. Any number of threads may use it.
    """

    def __init__(self, store: Store, manifests: list[Manifest]) -> None:
        self._store, self._manifests, self.manifest = store, manifests, manifests[-1]
        self._parts = [
            (self._dataset(manifest.run), part)
            for manifest in manifests
            for part in (manifest.archive.parts if manifest.archive else ())
        ]
        self.count = sum(part.captures for _, part in self._parts)

    @classmethod
    def open(cls, store: Store, crawl: str, number: int) -> Self:
        if not (manifest := store.dataset(crawl, number).manifest()):
            raise NoArchive(f"the store {store.url} has no run {number} of {crawl}")
        if not manifest.archive:
            advice = ". Set FLEET_ARCHIVE = True, and run it again, or choose another run with --run"
            remedy = advice if manifest.seal else " so far"
            raise NoArchive(f"run {number} of {crawl} has no archive{remedy}")
        manifests = [manifest]
        while (earlier := manifests[0].continues) and (found := store.dataset(crawl, earlier).manifest()):
            manifests.insert(0, found)
        return cls(store, manifests)

    @property
    def shortfall(self) -> str | None:
        """Why it may lack a response that the run used. A run that failed can have a whole archive."""
        if gone := self._manifests[0].continues:
            return f"run {gone}, which it continues, has been deleted"
        for manifest in self._manifests:
            if not manifest.seal:
                return f"run {manifest.run} has not ended"
            if not manifest.archive:
                return f"run {manifest.run}, which it continues, has no archive"
            if manifest.archive.loss:
                return manifest.archive.loss
        return None

    def counts(self, capture: Capture) -> bool:
        """Whether `count` includes it. `records` also gives originals from earlier runs."""
        return any(capture.run == manifest.run for manifest in self._manifests)

    def captures(self, skip: int = 0) -> Iterator[Capture]:
        for dataset, part in self._parts:
            if skip < part.captures:
                yield from _index(dataset, part)[skip:]
            skip = max(0, skip - part.captures)

    def with_url(self, url: str) -> list[Capture]:
        """It reads the whole index. For many questions, build a `Lookup`."""
        url = records.printable(url)
        quoted = msgspec.json.encode(url)

        def search(dataset: Dataset, part: ArchivePart) -> list[Capture]:
            is_there = quoted in dataset.content(part.index)
            return [one for one in _index(dataset, part) if one.url == url] if is_there else []

        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            return [one for found in pool.map(lambda pair: search(*pair), self._parts) for one in found]

    def read(self, capture: Capture) -> Exchange:
        """As the spider got it, so a revisit gives its original's status and body."""
        exchange = records.decode(capture, self.data(capture))
        return revisits.resolved(exchange, self.read(capture.refers_to)) if capture.refers_to else exchange

    def data(self, capture: Capture) -> bytes:
        """The capture's records, as they are stored."""
        dataset = self._dataset(capture.run)
        place = f"{dataset.url}/{capture.path}"
        if capture.path.startswith("/") or ".." in capture.path:
            raise Damaged(f"the index of {dataset.url} is damaged: it names a file outside its folder")
        data = dataset.objects.get_range(f"{dataset.folder}/{capture.path}", capture.offset, capture.length)
        if data is None:
            raise Damaged(f"{place} is missing")
        if len(data) < capture.length:
            raise Damaged(f"{place} is cut short, before the end of the record of {capture.url}")
        if zlib.crc32(data) != capture.crc32:
            raise Damaged(f"{place} is damaged, in the record of {capture.url}")
        return data

    def records(self) -> Iterator[tuple[Capture, bytes]]:
        """Every capture with its `data`, in few reads. Each original comes once, before its revisits."""
        given, own = set[str](), self._own_records()
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            while batch := list(islice(own, _PARALLEL_READS)):
                if len(self._manifests) > 1:  # A run may refer to the one that it continues.
                    given.update(one.id for one, _ in batch)
                referred = {one.refers_to.id: one.refers_to for one, _ in batch if one.refers_to}
                originals = [one for name, one in referred.items() if name not in given]
                given.update(referred)
                yield from zip(originals, pool.map(self.data, originals), strict=True)
                yield from batch

    def _own_records(self) -> Iterator[tuple[Capture, bytes]]:
        for dataset, part in self._parts:
            path, warc = (part.warc.path, dataset.stored(part.warc)) if part.warc else (None, b"")
            for one in _index(dataset, part):
                yield one, warc[one.offset : one.offset + one.length] if one.path == path else self.data(one)

    def _dataset(self, number: int) -> Dataset:
        return self._store.dataset(self.manifest.crawl, number)


def _index(dataset: Dataset, part: ArchivePart) -> list[Capture]:
    place = f"{dataset.url}/{part.index.path}"
    try:
        captures = _LINES.decode_lines(dataset.content(part.index))
    except msgspec.DecodeError as error:
        raise Damaged(f"{place} is damaged: {error}") from None
    if len(captures) != part.captures:
        raise Damaged(f"{place} has {len(captures):,} captures, and not {part.captures:,}")
    return captures
