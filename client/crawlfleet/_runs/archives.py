"""What callers do with a run's archive: save it as one file, and read one response."""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from crawlfleet_store.archive import bodies, export
from crawlfleet_store.archive.exchange import Capture
from crawlfleet_store.archive.reader import Archive

from .._errors import Error, Incomplete, NotFound
from .._records import Response

_WRITERS = {".warc.gz": export.write_warc, ".wacz": export.write_wacz}


def save(
    archive: Archive, path: Path, *, partial: bool, on_capture: Callable[[], None] = lambda: None
) -> None:
    """The file appears in one step, or stays as it was."""
    write = next((one for ending, one in _WRITERS.items() if path.name.lower().endswith(ending)), None)
    if not write:
        raise Error(f"{path}: the name must end in {' or '.join(_WRITERS)}.")
    if path.exists() and not path.is_file():
        raise Error(f"{path} exists, and is not a file.")
    if archive.shortfall and not partial:
        raise Incomplete(
            f"the archive of run {archive.manifest.run} is incomplete: {archive.shortfall}. "
            "To save what it has, give --partial, or partial=True in Python."
        )
    draft = (target := path.resolve()).with_name(f"{target.name}.{uuid4().hex[:8]}.part")
    try:
        with draft.open("xb") as file:
            try:
                write(archive, file, lambda capture, _: on_capture() if archive.counts(capture) else None)
                file.flush()
                os.fsync(file)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except (OSError, sqlite3.Error) as error:
        raise Error(f"{path} cannot be written: {getattr(error, 'strerror', None) or error}.") from None


def response(archive: Archive, url: str) -> Response:
    """The last that the run got for this URL, to a GET if there was one."""
    if not (captures := archive.with_url(url)):
        raise NotFound(
            f"{_place(archive)} has no {url}" + (f", but {archive.shortfall}." if archive.shortfall else ".")
        )
    best = max(reversed(captures), key=lambda one: (one.status is not None, one.method == "GET"))
    return _response_in(archive, best)


def numbered_response(archive: Archive, number: int) -> Response:
    """From 1, in the order of `Archive.captures`."""
    if not 0 < number <= archive.count:
        raise NotFound(f"{_place(archive)} has no download {number:,}. It has {archive.count:,}.")
    return _response_in(archive, next(archive.captures(number - 1)))


def _place(archive: Archive) -> str:
    return f"the archive of run {archive.manifest.run}"


def _response_in(archive: Archive, capture: Capture) -> Response:
    exchange = archive.read(capture)
    if exchange.status is None:
        assert exchange.error
        cause = f"{exchange.error.kind}: {exchange.error.message}"
        raise NotFound(f"{_place(archive)} has no response from {capture.url}: {cause}")
    plain = bodies.decoded(exchange.headers, exchange.body)
    outdated = () if plain in (None, exchange.body) else (b"content-encoding", b"content-length")
    headers = [
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, value in exchange.headers
        if name.lower() not in outdated
    ]
    body = exchange.body if plain is None else plain
    return Response(capture.url, capture.method, exchange.status, headers, body, capture.at)
