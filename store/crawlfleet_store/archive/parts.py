"""Writes an archive's files."""

import msgspec
from msgspec.structs import replace

from ..compression import Buffer
from ..dataset import ARCHIVE, RESPONSES, Dataset
from ..manifest import ArchivePart
from .exchange import Capture


def store_alone(dataset: Dataset, capture: Capture, data: bytes) -> Capture:
    """Gives a capture a file of its own. It is safe to repeat."""
    path = f"{RESPONSES}/{capture.id.rpartition(':')[2]}.warc.gz"
    dataset.objects.put(f"{dataset.folder}/{path}", data)
    return replace(capture, path=path)


class PartDraft:
    """The next part of an archive. `first` is the number of its first capture, from 1."""

    def __init__(self, first: int) -> None:
        self.size, self._first = 0, first
        self._captures, self._records = list[Capture](), bytearray()

    def __len__(self) -> int:
        return len(self._captures)

    def add(self, capture: Capture, data: bytes = b"") -> None:
        """`data` is empty for a capture that has a file of its own."""
        self._captures.append(replace(capture, offset=len(self._records)) if data else capture)
        self._records += data
        self.size += len(data) + len(capture.url) + 500

    def store(self, dataset: Dataset) -> ArchivePart:
        stem, warc, index = f"{self._first:012}", None, Buffer()
        if self._records:
            warc = dataset.add_file(ARCHIVE, stem, "warc", bytes(self._records), compression="gz")
        for capture in self._captures:
            placed = replace(capture, path=warc.path) if warc and not capture.path else capture
            index.add(msgspec.json.encode(placed) + b"\n")
        file = dataset.add_file(ARCHIVE, stem, "jsonl", index.finish())
        return ArchivePart(first=self._first, captures=len(self), index=file, warc=warc)
