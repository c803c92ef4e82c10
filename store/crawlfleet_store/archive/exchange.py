"""One download, and its line in the index. docs/reference/store-format.md describes each field of that."""

from datetime import datetime

from msgspec import Struct

Headers = list[tuple[bytes, bytes]]


class Capture(Struct, rename="camel", frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What the index knows of one download, and where its records are."""

    fingerprint: str
    variant: str = ""
    tries: int = 0
    url: str
    method: str
    status: int | None = None  # None for a download that failed.
    at: datetime
    id: str  # Of its first record, which is the response's.
    mime: str = ""
    digest: str = ""
    run: int
    path: str = ""  # From the run's folder. It is empty while the records wait in Redis.
    offset: int = 0
    length: int
    response_length: int
    crc32: int
    refers_to: "Capture | None" = None


class DownloadError(Struct, frozen=True):
    kind: str  # The exception's class, with its module.
    message: str


class Exchange(Struct, kw_only=True):
    """A request, and the response as it came or else the error."""

    url: str
    method: str = "GET"
    request_headers: Headers = []
    request_body: bytes = b""
    status: int | None = None
    headers: Headers = []
    body: bytes = b""  # Still compressed, if it has a `Content-Encoding`.
    error: DownloadError | None = None
    protocol: str | None = None
    ip_address: str | None = None
    response_url: str | None = None  # Where that differs, as after a browser's redirect.
    encoding: str | None = None  # Where the body does not tell it, as that of a page which a browser made.
    flags: list[str] = []
    refers_to: Capture | None = None  # For a 304: the capture that has the body.


def header(headers: Headers, name: bytes) -> bytes:
    """The first value, or nothing. `name` is in lower case."""
    for key, value in headers:
        if key.lower() == name:
            return value
    return b""
