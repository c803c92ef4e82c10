"""What crawlfleet needs of object storage. A path is relative to the store, and has `/` between its parts."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import NamedTuple

from obstore.store import LocalStore, S3Store


class Versioned(NamedTuple):
    data: bytes
    version: str


class Objects(ABC):
    """Every method blocks, and raises a `StoreError` where it fails. A write that has returned is durable."""

    url: str  # It holds no secret.
    _store: LocalStore | S3Store

    @abstractmethod
    def get(self, path: str) -> Versioned | None: ...

    @abstractmethod
    def get_range(self, path: str, offset: int, length: int) -> bytes | None:
        """It gives fewer bytes if the object ends before those do."""

    @abstractmethod
    def put(self, path: str, data: bytes) -> None:
        """The object appears whole or not at all."""

    @abstractmethod
    def swap(self, path: str, data: bytes, version: str | None) -> str:
        """Writes only if the object has this version, or with None is absent. Returns the new version."""

    @abstractmethod
    def _translated(self) -> AbstractContextManager[None]: ...

    def folders(self, prefix: str = "") -> list[str]:
        """The names of those directly below the prefix."""
        with self._translated():
            found = self._store.list_with_delimiter(prefix or None)["common_prefixes"]
        return sorted(path.rpartition("/")[2] for path in found)

    def paths(self, prefix: str) -> list[str]:
        """Of the objects at any depth below the prefix."""
        with self._translated():
            return sorted(entry["path"] for entry in self._store.list(prefix).collect())

    def write_times(self, prefix: str) -> dict[str, datetime]:
        """Of the objects at any depth below the prefix, by the store's own clock."""
        with self._translated():
            return {entry["path"]: entry["last_modified"] for entry in self._store.list(prefix).collect()}

    def delete(self, paths: list[str]) -> None:
        for path in paths:
            with self._translated(), suppress(FileNotFoundError):
                self._store.delete(path)
