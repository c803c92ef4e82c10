"""Reads a response from libcurl's callbacks, with the limits and the signals of Scrapy's own client."""

import logging
from io import BytesIO
from time import monotonic

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError, DownloadFailedError, StopDownload
from scrapy.http import Headers
from twisted.web.iweb import UNKNOWN_LENGTH

from ...compat import http11
from ..patching import is_stock

logger = logging.getLogger(http11.HTTP11DownloadHandler.__module__)  # Projects filter these lines by it.

_ABORT = -1  # To libcurl, any other count than that of the bytes it gave.
_END_OF_HEAD = (b"\r\n", b"\n")
_PROTOCOLS = {b"HTTP/2": "h2"}  # As Scrapy's own HTTP/2 handler has it.
# Twisted keeps these to itself.
_HOP_BY_HOP = (b"Connection", b"Keep-Alive", b"Te", b"Trailers", b"Upgrade", b"Proxy-Connection")


class Incoming:
    def __init__(self, crawler: Crawler, request: Request, max_size: int, warn_size: int) -> None:
        self._crawler, self._request, self.started = crawler, request, monotonic()
        self._max_size = request.meta.get("download_maxsize", max_size)
        self._warn_size = request.meta.get("download_warnsize", warn_size)
        self._lines: list[bytes] = []
        self.is_sent = False  # Until then, any headers are a proxy's.
        self.proxys_answer = b""  # The status line that answered CONNECT.
        self.status, self.protocol = 0, ""
        self.headers: Headers | None = None
        self.ends_with_connection = False  # Then nothing tells a whole body from a part of one.
        self.body = BytesIO()
        self.stop: StopDownload | None = None
        self.error: Exception | None = None  # libcurl would drop what a callback raises.

    def on_header(self, line: bytes) -> int | None:
        if not self.is_sent:
            self.proxys_answer = self.proxys_answer or line
        elif line not in _END_OF_HEAD:
            self._lines.append(line)
        elif self.headers is None:  # Otherwise they are trailers, which Scrapy ignores.
            try:
                self._on_head()
            except Exception as error:
                self.error = error
            return _ABORT if self.stop or self.error else None
        return None

    def on_body(self, data: bytes) -> int | None:
        try:
            self.body.write(data)
            self.stop = http11.check_stop_download(
                signals.bytes_received, self._crawler, self._request, data=data
            )
            self._check_size(self.body.tell(), is_expected=False)
        except Exception as error:
            self.error = error
        return _ABORT if self.stop or self.error else None

    def _on_head(self) -> None:
        head, self._lines = self._lines, []
        try:
            first, *lines = head
            version, status = first.split(None, 2)[:2]
            self.status, self.protocol = int(status), _PROTOCOLS.get(version) or version.decode()
        except ValueError:
            raise DownloadFailedError(f"The status line is malformed: {b''.join(head[:1])[:80]!r}") from None
        if self.status < 200:
            return
        self._request.meta["download_latency"] = monotonic() - self.started
        fields = _fields(lines)
        length = self._length(fields)
        if length is not None:
            fields = {b"Content-Length": [b"%d" % length]} | fields
        self.headers = _headers(fields)
        self.stop = http11.check_stop_download(
            signals.headers_received,
            self._crawler,
            self._request,
            headers=_headers(fields),  # What a receiver changes does not reach the response.
            body_length=UNKNOWN_LENGTH if length is None else length,
        )
        if length and not self.stop:
            self._check_size(length, is_expected=True)

    def _length(self, fields: dict[bytes, list[bytes]]) -> int | None:
        """Takes the headers that frame the body out of `fields`."""
        is_chunked = fields.pop(b"Transfer-Encoding", None)
        if self._request.method == "HEAD":
            return 0
        stated = fields.pop(b"Content-Length", None)
        if self.status in (204, 304):
            return 0
        if stated and not is_chunked:
            return int(stated[0].partition(b",")[0])
        self.ends_with_connection = not is_chunked and self.protocol.startswith("HTTP/1")
        return None

    def _check_size(self, size: int, *, is_expected: bool) -> None:
        if self._max_size and size > self._max_size:
            message = http11.get_maxsize_msg(size, self._max_size, self._request, expected=is_expected)
            logger.warning(message)
            self.body.truncate(0)
            raise DownloadCancelledError(message)
        if self._warn_size and size > self._warn_size:
            logger.warning(
                http11.get_warnsize_msg(size, self._warn_size, self._request, expected=is_expected)
            )
            self._warn_size = 0


def _fields(lines: list[bytes]) -> dict[bytes, list[bytes]]:
    """libcurl has joined folded lines, and refused those without a colon."""
    fields: dict[bytes, list[bytes]] = {}
    for line in lines:
        name, _, value = line.partition(b":")
        fields.setdefault(name.title(), []).append(value.strip())
    for name in _HOP_BY_HOP:
        fields.pop(name, None)
    return fields


def _headers(fields: dict[bytes, list[bytes]]) -> Headers:
    """The fields are as `Headers` would make them, which takes it far longer."""
    if not is_stock(Headers.normkey):
        return Headers(fields)
    headers = Headers()
    dict.update(headers, zip(fields, map(list, fields.values()), strict=True))
    return headers
