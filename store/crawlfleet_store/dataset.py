"""One run in the store: a manifest, and the immutable files that it names."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from hashlib import sha256
from io import BytesIO
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from .compression import decompress, zstd
from .errors import Damaged, Unavailable, Unsuitable
from .manifest import FORMAT, File, Manifest, Segment
from .objects import Objects, Versioned

ITEMS, ORIGINALS, FAILURES, ARCHIVE = _LISTED_FOLDERS = ("items", "originals", "failures", "archive")
RESPONSES = "responses"  # No sweep touches it: a file here is written before anything names it.


class Published(NamedTuple):
    manifest: Manifest
    version: str


class _Head(msgspec.Struct, rename="camel"):
    """The start of any manifest. With `deleted_at`, it is a tombstone, and has nothing else."""

    format: int
    deleted_at: datetime | None = None


class Dataset:
    """Every method blocks, and raises a `StoreError` where it fails."""

    def __init__(self, objects: Objects, folder: str, crawl: str, number: int) -> None:
        self.objects, self.folder, self.crawl, self.number = objects, folder, crawl, number
        self.url = f"{objects.url}/{folder}"
        self._manifest_path = f"{folder}/manifest.json"

    # Reading

    def read(self) -> Published | None:
        """For a writer, which makes a missing manifest again."""
        return self._decoded(found) if (found := self.objects.get(self._manifest_path)) else None

    def manifest(self) -> Manifest | None:
        """None if the run has been deleted, or has yet to write its first manifest."""
        found = self.objects.get(self._manifest_path)
        # A manifest is the first file to come and the last to go. It may have come since it was asked for.
        if not found and self._has_files() and not (found := self.objects.get(self._manifest_path)):
            raise Damaged(
                f"{self.url}/manifest.json is missing, though the run has other files. Restore it, or "
                f"delete the run with `crawlfleet runs {self.crawl} --delete {self.number}`"
            )
        return published.manifest if found and (published := self._decoded(found)) else None

    def exists(self) -> bool:
        """Even if its manifest is damaged or missing."""
        found = self.objects.get(self._manifest_path)
        return not _is_tombstone(found) if found else self._has_files()

    def is_deleted(self) -> bool:
        """Whether it has a tombstone, unlike a run that has yet to begin."""
        return (found := self.objects.get(self._manifest_path)) is not None and _is_tombstone(found)

    def _has_files(self) -> bool:
        """Those that start with a dot are a folder's lock and drafts, or a file browser's."""
        return any(not path.rpartition("/")[2].startswith(".") for path in self.objects.paths(self.folder))

    def _decoded(self, found: Versioned) -> Published | None:
        try:
            if (head := msgspec.json.decode(found.data, type=_Head)).format != FORMAT:
                raise Unsuitable(
                    f"{self.url} is stored in format {head.format}, which needs a later crawlfleet"
                )
            if head.deleted_at:
                return None
            manifest = msgspec.json.decode(found.data, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Damaged(f"{self.url}/manifest.json is damaged: {error}") from None
        if manifest.items != sum(segment.items for segment in manifest.segments):
            raise Damaged(f"{self.url}/manifest.json is damaged: its segments do not add up to its items")
        if any(file.path.startswith("/") or ".." in file.path for file in manifest.files):
            raise Damaged(f"{self.url}/manifest.json is damaged: it names a file outside its folder")
        return Published(manifest, found.version)

    def content(self, file: File) -> bytes:
        return decompress(self.stored(file), f"{self.url}/{file.path}")

    def stored(self, file: File) -> bytes:
        """Checked whole, before any of it is given out."""
        place = f"{self.url}/{file.path}"
        if not (found := self.objects.get(f"{self.folder}/{file.path}")):
            raise Damaged(f"{place} is missing")
        if sha256(found.data).hexdigest() != file.sha256:
            raise Damaged(f"{place} is damaged: its SHA-256 is not the one in the manifest")
        return found.data

    def texts(self, segment: Segment) -> list[bytes]:
        """The JSON of each item."""
        *texts, _ = self.content(segment).split(b"\n")
        if len(texts) != segment.items:
            raise Damaged(f"{self.url}/{segment.path} has {len(texts):,} items, and not {segment.items:,}")
        return texts

    def failures(self, manifest: Manifest) -> Iterator[dict[str, Any]]:
        if manifest.seal and manifest.seal.failure_list:
            with zstd.open(BytesIO(self.stored(manifest.seal.failure_list))) as lines:
                yield from map(msgspec.json.decode, lines)

    # Writing

    def add_file(
        self, folder: str, stem: str, ending: str, compressed: bytes, compression: str = "zst"
    ) -> File:
        """Under a name that nobody else uses. It means nothing until a manifest names it."""
        path = f"{folder}/{stem}-{uuid4().hex[:12]}.{ending}.{compression}"
        self.objects.put(f"{self.folder}/{path}", compressed)
        return File(path=path, bytes=len(compressed), sha256=sha256(compressed).hexdigest())

    def publish(self, manifest: Manifest, version: str | None, *, sweep: bool = False) -> Published:
        """Raises `Conflict` unless the store has that version. `sweep` deletes files that it does not name.

        Those are listed first. Whoever wrote one of them holds an older version, and so can never publish it.
        """
        if version is None and (found := self.objects.get(self._manifest_path)) and _is_tombstone(found):
            version = found.version  # Or else Redis would keep the run for ever, awaiting its seal.
        folders = _LISTED_FOLDERS if sweep else ()
        listed = [path for name in folders for path in self.objects.paths(f"{self.folder}/{name}")]
        items = sum(segment.items for segment in manifest.segments)
        manifest = replace(manifest, revision=manifest.revision + 1, items=items)
        version = self.objects.swap(self._manifest_path, msgspec.json.encode(manifest) + b"\n", version)
        named = {f"{self.folder}/{file.path}" for file in manifest.files}
        self.objects.delete([path for path in listed if path not in named])
        return Published(manifest, version)

    def delete(self, *, keep_tombstone: bool = False, is_held: Callable[[], bool] = lambda: False) -> None:
        """A tombstone first takes the manifest's place, so a deletion that is cut short is no damage.

        If the run then `is_held`, its archive's files stay, and the tombstone with them.
        """
        if not self.objects.paths(self.folder):
            return
        tombstone = msgspec.json.encode(_Head(FORMAT, datetime.now(UTC))) + b"\n"
        is_marked = True
        try:
            self.objects.put(self._manifest_path, tombstone)
        except Unavailable:  # A full store takes no tombstone, and only deleting frees it.
            self.objects.delete([self._manifest_path])
            is_marked = False
        paths = [path for path in self.objects.paths(self.folder) if path != self._manifest_path]
        archived = tuple(f"{self.folder}/{name}/" for name in (ARCHIVE, RESPONSES))
        keeps_archive = any(path.startswith(archived) for path in paths) and is_held()
        self.objects.delete([path for path in paths if not (keeps_archive and path.startswith(archived))])
        if keeps_archive and not is_marked:
            self.objects.put(self._manifest_path, tombstone)
        if not (keep_tombstone or keeps_archive):
            self.objects.delete([self._manifest_path])


def _is_tombstone(found: Versioned) -> bool:
    try:
        return msgspec.json.decode(found.data, type=_Head).deleted_at is not None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return False
