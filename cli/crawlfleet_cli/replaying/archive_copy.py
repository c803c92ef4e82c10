"""Checks a whole archive before anything runs, and puts it where workers with no network can read it."""

from collections.abc import Iterator
from pathlib import Path

from crawlfleet_store.archive import records
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.archive.recipe import SEED_URL
from crawlfleet_store.folder import Folder
from crawlfleet_store.store import Store, open_store

from ..export.bar import Bar


class LocalArchive:
    """An archive in a folder is read where it is, and one in a bucket is copied to `folder`."""

    def __init__(self, store: Store, archive: Archive, folder: Path) -> None:
        self._archive, self._is_copy = archive, not isinstance(store.objects, Folder)
        self.store = open_store(str(folder), create=True) if self._is_copy else store

    def fetch(self) -> Iterator[bytes]:
        """Reads every record, and yields the run's seeds on the way."""
        manifest, bar = self._archive.manifest, Bar()
        if self._is_copy:
            self.store.dataset(manifest.crawl, manifest.run).publish(manifest, None)
        bar.show("Checking the archive", 0, self._archive.count)
        try:
            for done, (capture, data) in enumerate(self._archive.records(), 1):
                if self._is_copy:
                    folder = self.store.dataset(manifest.crawl, capture.run).url
                    _write_at(Path(folder, capture.path), capture.offset, data)
                if capture.url == SEED_URL:
                    yield records.decode(capture, data).request_body
                bar.move_to(done)
        finally:
            bar.close()


def _write_at(file: Path, offset: int, data: bytes) -> None:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    with file.open("r+b") as stream:
        stream.seek(offset)
        stream.write(data)
