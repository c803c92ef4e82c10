"""An exchange as WARC 1.1 records, each a gzip member: first the response's, and then the request's."""

import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import sha1
from http.client import responses
from urllib.parse import quote, urlsplit
from uuid import uuid4

import msgspec

from .exchange import Capture, DownloadError, Exchange, Headers, header

_GZIP = 31
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
_NOTES = "Crawlfleet-Notes"
_COMPRESSED_TYPES = ("image/jpeg", "image/png", "image/webp", "video/", "audio/", "application/zip")
# Scrapy's flags for a body that is known to be cut short, each with WARC's word for the cause.
_TRUNCATIONS = {"dataloss": "disconnect", "download_stopped": "unspecified"}
_UNPRINTABLE = re.compile(r"[^!-~]+")
_BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
_BASE32_PAIRS = [first + second for first in _BASE32 for second in _BASE32]


class _Notes(msgspec.Struct, rename="camel", omit_defaults=True):
    """What Scrapy knows of a response, and WARC has no field for."""

    protocol: str | None = None
    response_url: str | None = None
    encoding: str | None = None
    flags: list[str] = []


def encode(
    exchange: Exchange, *, fingerprint: str, variant: str = "", tries: int = 0, run: int
) -> tuple[Capture, bytes]:
    at, name, url = datetime.now(UTC), f"urn:uuid:{uuid4()}", printable(exchange.url)
    mime = header(exchange.headers, b"content-type").partition(b";")[0].strip().lower().decode("latin-1")[:99]
    shared = {"WARC-Date": _date(at), "WARC-Target-URI": url}
    fields = {"WARC-Type": "response", "WARC-Record-ID": f"<{name}>", **shared}
    if exchange.error:
        digest, fields = "", fields | {"WARC-Type": "metadata", "Content-Type": "application/json"}
        first = _record(fields, msgspec.json.encode(exchange.error))
    else:
        digest = exchange.refers_to.digest if exchange.refers_to else _digest(exchange.body)
        first = _response(exchange, fields, digest, mime)
    fields = {"WARC-Type": "request", "WARC-Record-ID": f"<urn:uuid:{uuid4()}>", **shared}
    data = first + _request(exchange, fields | {"WARC-Concurrent-To": f"<{name}>"})
    capture = Capture(
        fingerprint=fingerprint,
        variant=variant,
        tries=tries,
        url=url,
        method=exchange.method,
        status=exchange.status,
        at=at,
        id=name,
        mime=mime,
        digest=digest,
        run=run,
        length=len(data),
        response_length=len(first),
        crc32=zlib.crc32(data),
        refers_to=exchange.refers_to,
    )
    return capture, data


def decode(capture: Capture, data: bytes) -> Exchange:
    """For bytes that have been checked against the capture."""
    (fields, block), (_, request) = _records(data)
    exchange = Exchange(url=capture.url, method=capture.method, refers_to=capture.refers_to)
    exchange.request_headers, exchange.request_body = _message(request)
    if capture.status is None:
        exchange.error = msgspec.json.decode(block, type=DownloadError)
        return exchange
    notes = msgspec.json.decode(header(fields, _NOTES.lower().encode()) or b"{}", type=_Notes)
    exchange.status, (exchange.headers, exchange.body) = capture.status, _message(block)
    exchange.ip_address = header(fields, b"warc-ip-address").decode() or None
    return msgspec.structs.replace(exchange, **msgspec.structs.asdict(notes))


def warcinfo(description: str) -> bytes:
    """The record with which a whole file starts."""
    fields = {
        "WARC-Type": "warcinfo",
        "WARC-Record-ID": f"<urn:uuid:{uuid4()}>",
        "WARC-Date": _date(datetime.now(UTC)),
        "Content-Type": "application/warc-fields",
    }
    about = {"software": "crawlfleet", "format": "WARC File Format 1.1", "description": description}
    return _record(
        fields, "".join(f"{key}: {' '.join(text.split())}\r\n" for key, text in about.items()).encode()
    )


def printable(url: str) -> str:
    """As the index has it: with no fragment, and with spaces and all beyond ASCII escaped.

    What UTF-8 cannot encode becomes `?`.
    """
    return _UNPRINTABLE.sub(lambda match: quote(match[0], safe="?", errors="replace"), url.partition("#")[0])


def _response(exchange: Exchange, fields: dict[str, str], digest: str, mime: str) -> bytes:
    if earlier := exchange.refers_to:
        fields |= {
            "WARC-Type": "revisit",
            "WARC-Profile": _NOT_MODIFIED,
            "WARC-Refers-To": f"<{earlier.id}>",
            "WARC-Refers-To-Target-URI": earlier.url,
            "WARC-Refers-To-Date": _date(earlier.at),
        }
    else:
        fields["WARC-Payload-Digest"] = digest
    for flag in _TRUNCATIONS.keys() & exchange.flags:
        fields["WARC-Truncated"] = _TRUNCATIONS[flag]
    if exchange.ip_address:
        fields["WARC-IP-Address"] = exchange.ip_address
    notes = _Notes(exchange.protocol, exchange.response_url, exchange.encoding, exchange.flags)
    fields[_NOTES] = msgspec.json.encode(notes).decode()
    fields["Content-Type"] = "application/http; msgtype=response"
    # The body has been put together from its chunks.
    headers = [pair for pair in exchange.headers if pair[0].lower() != b"transfer-encoding"]
    head = _head(f"HTTP/1.1 {exchange.status} {responses.get(exchange.status or 0, 'Unknown')}", headers)
    is_compressed = header(headers, b"content-encoding") or mime.startswith(_COMPRESSED_TYPES)
    return _record(fields, head + exchange.body, level=0 if is_compressed else 1)


def _request(exchange: Exchange, fields: dict[str, str]) -> bytes:
    url, headers = urlsplit(fields["WARC-Target-URI"]), exchange.request_headers
    if not header(headers, b"host"):
        headers = [(b"Host", url.netloc.encode()), *headers]
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    block = _head(f"{printable(exchange.method)} {target} HTTP/1.1", headers) + exchange.request_body
    fields["WARC-Payload-Digest"] = _digest(exchange.request_body)
    return _record(fields | {"Content-Type": "application/http; msgtype=request"}, block)


def _head(first_line: str, headers: Headers) -> bytes:
    """A browser joins the values of one name with line breaks."""
    lines = [name + b": " + line for name, value in headers for line in value.splitlines() or [b""]]
    return b"\r\n".join([first_line.encode(), *lines, b"\r\n"])


def _record(fields: dict[str, str], block: bytes, level: int = 1) -> bytes:
    fields |= {"WARC-Block-Digest": _digest(block), "Content-Length": str(len(block))}
    head = "\r\n".join(map(": ".join, fields.items()))
    return _member(b"".join([b"WARC/1.1\r\n", head.encode(), b"\r\n\r\n", block, b"\r\n\r\n"]), level)


def _member(record: bytes, level: int) -> bytes:
    """zlib's usual tables take 256 KB, which a small or a stored record has no use for."""
    bits = min(max(len(record).bit_length() + 1, 10), zlib.MAX_WBITS) if level else 10
    packer = zlib.compressobj(level, wbits=16 + bits, memLevel=bits - 7)
    return packer.compress(record) + packer.flush()


def _records(data: bytes) -> Iterator[tuple[Headers, bytes]]:
    while data:
        member = zlib.decompressobj(_GZIP)
        fields, rest = _message(member.decompress(data))
        yield fields, rest[:-4]
        data = member.unused_data


def _message(data: bytes) -> tuple[Headers, bytes]:
    head, _, body = data.partition(b"\r\n\r\n")
    lines = (line.partition(b": ") for line in head.split(b"\r\n")[1:])
    return [(name, value) for name, _, value in lines], body


def _digest(data: bytes) -> str:
    """In base 32, ten bits at a time, which is quicker than `base64.b32encode`."""
    number = int.from_bytes(sha1(data, usedforsecurity=False).digest())
    return "sha1:" + "".join([_BASE32_PAIRS[number >> shift & 1023] for shift in range(150, -1, -10)])


def _date(at: datetime) -> str:
    return at.isoformat(timespec="microseconds").replace("+00:00", "Z")
