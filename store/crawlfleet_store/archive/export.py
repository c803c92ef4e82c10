"""An archive as one file for other programs: WARC, or WACZ 1.1.1, which adds an index and a page list."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from typing import IO, Any
from urllib.parse import urlsplit
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from msgspec import json

from . import records
from .exchange import Capture
from .reader import Archive

_WARC = "data.warc.gz"
_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}

OnCapture = Callable[[Capture, int], None]  # With the offset of its records in the new file.


def write_warc(archive: Archive, file: IO[bytes], on_capture: OnCapture) -> None:
    file.writelines(_warc(archive, on_capture))


def write_wacz(archive: Archive, file: IO[bytes], on_capture: OnCapture) -> None:
    # A database with no name is a temporary file, in which an index of any size is sorted.
    with closing(sqlite3.connect("")) as lines, ZipFile(file, "w") as package:
        lines.execute("CREATE TABLE lines (cdxj BLOB, page BLOB)")

        def note(capture: Capture, offset: int) -> None:
            if capture.status is not None:
                lines.execute("INSERT INTO lines VALUES (?, ?)", (_cdxj(capture, offset), _page(capture)))
            on_capture(capture, offset)

        def selected(query: str, *first: bytes) -> Iterator[bytes]:
            yield from first
            yield from (line for (line,) in lines.execute(query))

        pages = selected("SELECT page FROM lines WHERE page NOT NULL", json.encode(_PAGES_HEADER) + b"\n")
        resources = [
            _add(package, f"archive/{_WARC}", _warc(archive, note)),
            _add(package, "indexes/index.cdx", selected("SELECT cdxj FROM lines ORDER BY cdxj")),
            _add(package, "pages/pages.jsonl", pages),
        ]
        about = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": _title(archive),
            "created": datetime.now(UTC).replace(microsecond=0),
            "software": "crawlfleet",
            "resources": resources,
        }
        added = _add(package, "datapackage.json", [json.encode(about)])
        _add(
            package, "datapackage-digest.json", [json.encode({"path": added["path"], "hash": added["hash"]})]
        )


def _warc(archive: Archive, on_capture: OnCapture) -> Iterator[bytes]:
    yield (start := records.warcinfo(_title(archive)))
    offset = len(start)
    for capture, data in archive.records():
        yield data
        on_capture(capture, offset)
        offset += len(data)


def _title(archive: Archive) -> str:
    title = f"Run {archive.manifest.run} of {archive.manifest.crawl}"
    return f"{title}, incomplete: {archive.shortfall}" if archive.shortfall else title


def _add(package: ZipFile, path: str, pieces: Iterable[bytes]) -> dict[str, Any]:
    entry, digest = ZipInfo(path, datetime.now().timetuple()[:6]), sha256()
    entry.compress_type = ZIP_STORED if path.endswith(".gz") else ZIP_DEFLATED  # A viewer seeks in the WARC.
    with package.open(entry, "w", force_zip64=True) as member:
        for piece in pieces:
            member.write(piece)
            digest.update(piece)
    name = path.rpartition("/")[2]
    return {"name": name, "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": entry.file_size}


def _cdxj(capture: Capture, offset: int) -> bytes:
    fields = {
        "url": capture.url,
        "mime": "warc/revisit" if capture.refers_to else capture.mime,
        "status": str(capture.status),
        "digest": capture.digest,
        "length": str(capture.response_length),
        "offset": str(offset),
        "filename": _WARC,
    }
    url = capture.url
    if capture.method != "GET":  # Or else a viewer would take it for the page at that URL.
        fields["method"] = capture.method
        url += f"{'&' if '?' in url else '?'}__wb_method={records.printable(capture.method)}"
    return f"{_surt(url)} {capture.at:%Y%m%d%H%M%S} ".encode() + json.encode(fields) + b"\n"


def _surt(url: str) -> str:
    """The key by which web archives sort: `com,example)/a?b=1`."""
    parts = urlsplit(url.lower())
    host = parts.netloc.removesuffix({"http": ":80", "https": ":443"}.get(parts.scheme, ""))
    name, colon, port = (host, "", "") if host.startswith("[") else host.partition(":")
    labels = ",".join(reversed(re.sub(r"^www\d*\.", "", name).rstrip(".").split(".")))
    pairs = sorted(parts.query.split("&"), key=lambda pair: pair.partition("="))
    query = f"?{'&'.join(pairs)}" if parts.query else ""
    return f"{labels}{colon}{port}){parts.path.rstrip('/') or '/'}{query}"


def _page(capture: Capture) -> bytes | None:
    """A revisit has none: its original is in the file too."""
    if (capture.method, capture.status) != ("GET", 200) or "html" not in capture.mime:
        return None
    return json.encode({"id": capture.id.rpartition(":")[2], "url": capture.url, "ts": capture.at}) + b"\n"
