"""Keeps one OpenSSL context for all connections, where Scrapy builds one for each.

A client's context holds no sessions, so a site sees the same full handshake each time.
"""

from functools import cache
from typing import Any

from scrapy.core.downloader import contextfactory
from scrapy.crawler import Crawler

from ..interface import FleetContext
from .patching import is_untouched
from .versions import is_checked


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy") and is_checked("twisted"):
        _stand_in_for_factory()


@cache
def _stand_in_for_factory() -> None:
    stock: Any = contextfactory._ScrapyClientContextFactory
    if is_untouched(stock):
        stock.creatorForNetloc = with_one_context(stock.creatorForNetloc)


def with_one_context(real: Any) -> Any:
    def creator_for(factory: Any, hostname: bytes, port: int) -> Any:
        if type(factory) is not contextfactory._ScrapyClientContextFactory:
            return real(factory, hostname, port)
        if (first := vars(factory).get("first_creator")) is None:
            first = vars(factory)["first_creator"] = real(factory, hostname, port)
        return type(first)(first._createConnection, hostname.decode("ascii"))

    return creator_for
