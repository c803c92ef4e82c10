"""Unpacks a gzip page in one call, and not at all if the archive has just unpacked it to look for secrets."""

from collections.abc import Callable
from functools import cache
from typing import Any

from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import httpcompression

from crawlfleet_store.archive.bodies import gunzipped

from ..interface import FleetContext
from .patching import is_stock, wrap
from .versions import is_checked


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy"):
        _stand_in_for_gunzip()


@cache
def _stand_in_for_gunzip() -> None:
    wrap(httpcompression, "gunzip", lambda real: quick_gunzip(real) if is_stock(real) else real)


def quick_gunzip(real: Callable[..., bytes]) -> Any:
    """Scrapy decides what becomes of a body that is damaged or too large."""

    def gunzip(data: bytes, *, max_size: int = 0) -> bytes:
        plain = gunzipped(data)
        if plain is None or (max_size and len(plain) > max_size):
            return real(data, max_size=max_size)
        return plain

    return gunzip
