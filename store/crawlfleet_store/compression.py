"""Zstandard, as every file of a store but its manifest is compressed."""

import sys

from .errors import Damaged

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["Buffer", "compress", "decompress", "zstd"]

_OPTIONS = {zstd.CompressionParameter.compression_level: 3, zstd.CompressionParameter.checksum_flag: 1}


class Buffer:
    """Gathers a file's content, compressed."""

    def __init__(self) -> None:
        self.size = 0  # Before compression.
        self._compressor, self._parts = zstd.ZstdCompressor(options=dict(_OPTIONS.items())), list[bytes]()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._parts.append(self._compressor.compress(data))

    def finish(self) -> bytes:
        return b"".join([*self._parts, self._compressor.flush()])


def compress(data: bytes) -> bytes:
    (buffer := Buffer()).add(data)
    return buffer.finish()


def decompress(data: bytes, place: str) -> bytes:
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise Damaged(f"{place} is damaged: {error}") from None
