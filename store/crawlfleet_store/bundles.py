"""A project's code and libraries. docs/reference/bundle-format.md describes them, and no field may change."""

import re
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256
from typing import Annotated
from uuid import uuid4

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from .compression import compress, decompress
from .errors import Conflict, Damaged, Unsuitable
from .objects import Objects

FORMAT = 1

_BUNDLES, _PARTS, _SWEEPS = "_code/bundles", "_code/parts", "_code/sweeps"
_HASH = "[0-9a-f]{64}"
_PARALLEL_WRITES = 4
_SWEEP_SECONDS = 20  # A sweep begins no deletion after this long.
_SWEEP_EXPIRY = timedelta(minutes=3)  # By then its last deletion has ended too, or it has died.


class Part(Struct, frozen=True, kw_only=True):
    """A zip file. Both fields describe it as it is before the store compresses it."""

    sha256: Annotated[str, Meta(pattern=f"^{_HASH}$")]
    bytes: int


class Wheel(Part, frozen=True, kw_only=True):
    name: str
    version: str
    tags: tuple[str, ...]


class Libraries(Struct, rename="camel", frozen=True, kw_only=True):
    requirements: str  # A hash of all that they were resolved from.
    wheels: dict[str, tuple[Wheel, ...]]  # For each kind of machine, as `uname -m` names it.
    from_image: dict[str, str] = {}  # The versions of those that were left out, because the image has them.


class Bundle(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    code: tuple[Part, ...]
    libraries: Libraries | None = None
    spiders: tuple[str, ...] | UnsetType = UNSET  # A document that lacks them must keep its hash.

    @property
    def document(self) -> bytes:
        return msgspec.json.encode(self, order="deterministic") + b"\n"

    @property
    def hash(self) -> str:
        return sha256(self.document).hexdigest()

    @property
    def parts(self) -> list[Part]:
        by_machine = self.libraries.wheels.values() if self.libraries else ()
        return list(dict.fromkeys([*self.code, *(wheel for wheels in by_machine for wheel in wheels)]))


class _Format(Struct):
    format: int


class Bundles:
    """Every method blocks, and raises a `StoreError` where it fails."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def get(self, name: str) -> Bundle:
        if not re.fullmatch(_HASH, name):
            raise Unsuitable(f'a bundle is named by 64 hexadecimal digits, and not "{name[:80]}"')
        place = f"{self._objects.url}/{_document_path(name)}"
        if not (found := self._objects.get(_document_path(name))):
            raise Damaged(f"the bundle {place} is missing")
        if sha256(found.data).hexdigest() != name:
            raise Damaged(f"the bundle {place} is damaged: its SHA-256 is not its name")
        try:
            if (number := msgspec.json.decode(found.data, type=_Format).format) != FORMAT:
                raise Unsuitable(f"the bundle {place} has format {number}, which needs a later crawlfleet")
            return msgspec.json.decode(found.data, type=Bundle)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Damaged(f"the bundle {place} is damaged: {error}") from None

    def content(self, part: Part) -> bytes:
        """Checked whole, before any of it is given out."""
        what = f"{part.name} {part.version}" if isinstance(part, Wheel) else "the project's code"
        place = f"{self._objects.url}/{_part_path(part)}, which holds {what},"
        if not (found := self._objects.get(_part_path(part))):
            raise Damaged(f"{place} is missing")
        if sha256(data := decompress(found.data, place)).hexdigest() != part.sha256:
            raise Damaged(f"{place} is damaged: its SHA-256 is not its name")
        return data

    def lacking(self, bundle: Bundle) -> list[Part]:
        stored = set(self._objects.paths(_PARTS))
        return [part for part in bundle.parts if _part_path(part) not in stored]

    def put(self, bundle: Bundle, contents: Mapping[str, Callable[[], bytes]]) -> list[Part]:
        """Sends the parts that the store lacks, and returns them. `contents` makes each, by its SHA-256.

        The document goes first, and a sweep announces itself before it reads the documents. So either the
        sweep sees this bundle and spares its parts, or this sees the sweep and waits for its end.
        """
        while True:
            self._objects.put(path := _document_path(bundle.hash), bundle.document)
            sweeps = self._objects.write_times(_SWEEPS)
            written = self._objects.write_times(_BUNDLES).get(path)
            if written and all(written - began > _SWEEP_EXPIRY for began in sweeps.values()):
                break
            time.sleep(0.5)

        def send(part: Part) -> None:
            if part.sha256 not in contents:
                raise Damaged(f"{self._objects.url}/{_part_path(part)} is missing. Deploy again")
            if sha256(data := contents[part.sha256]()).hexdigest() != part.sha256:
                raise Conflict("a file changed while the project was being sent. Deploy again")
            self._objects.put(_part_path(part), compress(data))

        lacking = self.lacking(bundle)
        with ThreadPoolExecutor(_PARALLEL_WRITES) as pool:
            list(pool.map(send, lacking))
        return lacking

    def sweep(self, keep: Collection[str], grace: timedelta = timedelta(days=1)) -> int:
        """Deletes what neither these bundles need, nor any that was put within `grace`, and counts it.

        The grace is for a deploy that has yet to name its bundle anywhere. What a slow sweep leaves
        undone, the next one does.
        """
        deadline = time.monotonic() + _SWEEP_SECONDS
        self._objects.put(marker := f"{_SWEEPS}/{uuid4().hex}", b"")
        try:
            sweeps, deleted = self._objects.write_times(_SWEEPS), 0
            now = sweeps[marker]
            doomed, needed = [path for path, began in sweeps.items() if now - began > _SWEEP_EXPIRY], set()
            for path, written in self._objects.write_times(_BUNDLES).items():
                if not (name := re.fullmatch(f"{_BUNDLES}/({_HASH}).json", path)):
                    continue
                if name[1] in keep or now - written < grace:
                    needed |= set(map(_part_path, self.get(name[1]).parts))
                else:
                    doomed.append(path)
            parts = (path for path in self._objects.paths(_PARTS) if path.endswith(".zip.zst"))
            for path in [*doomed, *(path for path in parts if path not in needed)]:
                if time.monotonic() > deadline:
                    break
                self._objects.delete([path])
                deleted += 1
            return deleted
        finally:
            self._objects.delete([marker])


def _document_path(name: str) -> str:
    return f"{_BUNDLES}/{name}.json"


def _part_path(part: Part) -> str:
    return f"{_PARTS}/{part.sha256}.zip.zst"
