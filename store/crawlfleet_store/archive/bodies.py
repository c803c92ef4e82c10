"""Undoes a body's `Content-Encoding`."""

import zlib
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any

from ..compression import zstd
from .exchange import Headers

MAX_BYTES = 64 * 2**20
_MOST_REMEMBERED = 2**20


def decoded(headers: Headers, body: bytes) -> bytes | None:
    """None if the encoding is unknown, or the body is damaged or unpacks to more than `MAX_BYTES`."""
    codings = b",".join(value for name, value in headers if name.lower() == b"content-encoding")
    for coding in reversed(codings.lower().replace(b",", b" ").split() if body else ()):
        try:
            body = _undone(coding, body)
        except Exception:  # Each library has errors of its own.
            return None
        if len(body) > MAX_BYTES:
            return None
    return body


def gunzipped(body: bytes) -> bytes | None:
    """None unless the body is one sound gzip member of up to 1 MB, as nearly every page is.

    The last result is remembered, since Scrapy unpacks a page right after the archive has searched it.
    """
    stated_size = int.from_bytes(body[-4:], "little")
    return _only_member(body) if max(len(body), stated_size) <= _MOST_REMEMBERED else None


@lru_cache(1)
def _only_member(body: bytes) -> bytes | None:
    member = zlib.decompressobj(31)
    try:
        plain = member.decompress(body, _MOST_REMEMBERED)
    except zlib.error:
        return None
    return plain if member.eof and not member.unused_data else None


def _undone(coding: bytes, body: bytes) -> bytes:
    match coding:
        case b"gzip" | b"x-gzip":
            return gunzipped(body) or _in_frames(body, lambda: zlib.decompressobj(31))
        case b"deflate":
            with suppress(zlib.error):
                return zlib.decompressobj().decompress(body, MAX_BYTES + 1)
            return zlib.decompressobj(-15).decompress(body, MAX_BYTES + 1)  # Some servers send no header.
        case b"zstd":
            return _in_frames(body, zstd.ZstdDecompressor)
        case b"br":  # Scrapy asks for it only where the library is installed.
            return bytes(
                import_module("brotli").Decompressor().process(body, output_buffer_limit=MAX_BYTES + 1)
            )
        case b"identity":
            return body
    raise LookupError(coding)


def _in_frames(body: bytes, new_decompressor: Any) -> bytes:
    """As Scrapy does, it passes over what follows the last frame."""
    whole, magic = bytearray(), body[:2]
    while body.startswith(magic) and len(whole) <= MAX_BYTES:
        frame = new_decompressor()
        whole += frame.decompress(body, MAX_BYTES + 1 - len(whole))
        body = frame.unused_data
    return bytes(whole)
