"""A store in a folder. obstore neither syncs a file nor replaces one on a condition, so that is done here."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from obstore.exceptions import BaseError
from obstore.store import LocalStore

from .errors import Conflict, Unavailable, Unsuitable
from .objects import Objects, Versioned

_LASTING_FAULTS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG}


class Folder(Objects):
    def __init__(self, root: Path, *, create: bool) -> None:
        self._root = root.expanduser().resolve()
        self.url = str(self._root)
        with self._translated():
            if create:
                self._root.mkdir(parents=True, exist_ok=True)
            if not self._root.is_dir():
                raise Unsuitable(f"the store {self.url} is not a folder that exists")
            self._store = LocalStore(self._root, automatic_cleanup=True)

    def get(self, path: str) -> Versioned | None:
        with self._translated():
            try:
                data = (self._root / path).read_bytes()
            except FileNotFoundError:
                return None
        return Versioned(data, sha256(data).hexdigest())

    def get_range(self, path: str, offset: int, length: int) -> bytes | None:
        with self._translated():
            try:
                with (self._root / path).open("rb") as file:
                    file.seek(offset)
                    return file.read(length)
            except FileNotFoundError:
                return None

    def put(self, path: str, data: bytes) -> None:
        with self._draft(path, data) as draft:
            draft.replace(self._root / path)

    def swap(self, path: str, data: bytes, version: str | None) -> str:
        with self._draft(path, data) as draft, draft.with_name(".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Its holder may be frozen.
            except BlockingIOError:
                raise Conflict(f"{self.url}/{path} is being written") from None
            found = self.get(path)
            if (found.version if found else None) != version:
                raise Conflict(f"{self.url}/{path} has changed")
            draft.replace(self._root / path)
        return sha256(data).hexdigest()

    @contextmanager
    def _draft(self, path: str, data: bytes) -> Iterator[Path]:
        """A synced file beside the target. Once it has been renamed, the folders above it are synced."""
        draft = (self._root / path).with_name(f".{uuid4().hex}.draft")
        with self._translated():
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(data)
                sync_to_disk(draft)
                yield draft
            finally:
                draft.unlink(missing_ok=True)
            for folder in Path(path).parents:
                sync_to_disk(self._root / folder)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (OSError, BaseError) as error:
            kind = Unsuitable if getattr(error, "errno", None) in _LASTING_FAULTS else Unavailable
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise kind(f"the store {self.url} cannot be used: {cause}") from None


def sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
