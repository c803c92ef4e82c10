"""Checks that a store does what a dataset relies on."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from uuid import uuid4

from .errors import Conflict, StoreError, Unsuitable
from .objects import Objects

_WRITERS = 4


def check(objects: Objects) -> None:
    """Raises a `StoreError` that names the fault. It leaves nothing behind."""
    objects.folders("_probes")  # Some servers make a missing bucket when it is written to.
    folder = f"_probes/{uuid4().hex}"
    try:
        _check_writes(objects, folder, f"{folder}/probe")
    except StoreError:
        with suppress(StoreError):
            objects.delete(objects.paths(folder))
        raise
    objects.delete(objects.paths(folder))


def _check_writes(objects: Objects, folder: str, path: str) -> None:
    version = None
    for condition in ("If-None-Match", "If-Match"):
        texts = [f"{condition} {number}".encode() for number in range(_WRITERS)]
        with ThreadPoolExecutor(_WRITERS) as pool:
            winners = [text for text in pool.map(partial(_write, objects, path, version), texts) if text]
        # S3 may answer each of them 409, and apply none.
        if not winners and _write(objects, path, version, texts[0]):
            winners = [texts[0]]
        if len(winners) > 1 or _write(objects, path, version, b"late"):
            raise Unsuitable(
                f"the store {objects.url} ignores {condition} on a write, so two writers could overwrite "
                "each other. Use a server that has conditional writes"
            )
        found = objects.get(path)
        if not found or found.data not in (winners or texts) or path not in objects.paths(folder):
            raise Unsuitable(f"the store {objects.url} does not show what was written with {condition}")
        version = found.version


def _write(objects: Objects, path: str, version: str | None, text: bytes) -> bytes | None:
    try:
        objects.swap(path, text, version)
    except Conflict:
        return None
    return text
