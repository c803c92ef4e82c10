"""Drops the built-in spider's known links by their URLs, so that it makes no request for them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol, runtime_checkable

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..compat.signals import receivers
from ..interface import FleetContext
from .patching import is_scrapys

_CACHED = 16_384
_SIGNALS = (signals.request_scheduled, signals.request_dropped)

LinkFilter = Callable[[Response, list[str]], list[str]]  # For a page and its links' distinct URLs.


@runtime_checkable
class _FollowsPlainly(Protocol):
    """The built-in spider. It follows each link with `Request(url)` and nothing more."""

    def use_fleet_speedups(self, without_known: LinkFilter) -> None: ...


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if isinstance(spider := crawler.spider, _FollowsPlainly):
        is_safe = (
            fleet.fingerprinter.filters
            and fleet.fingerprinter.is_by_url
            and not crawler.settings.getbool("DEPTH_STATS_VERBOSE")
            and all(map(is_scrapys, crawler.engine.scraper.spidermw.middlewares))
        )
        spider.use_fleet_speedups(_KnownLinks(crawler, fleet).drop if is_safe else keep_all)


def keep_all(response: Response, urls: list[str]) -> list[str]:
    return urls


class _KnownLinks:
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        self._crawler, self._requests = crawler, fleet.requests
        self._fingerprint = lru_cache(_CACHED)(lambda url: fleet.fingerprinter.identify(Request(url)))
        self._deepest = -1
        self._depth_limit = crawler.settings.getint("DEPTH_LIMIT") or math.inf
        self._length_limit = crawler.settings.getint("URLLENGTH_LIMIT") or math.inf

    def drop(self, response: Response, urls: list[str]) -> list[str]:
        inflight, depth = self._requests.find(response), response.meta.get("depth", 0)
        listening = (one for signal in _SIGNALS for one in receivers(self._crawler, signal))
        if not urls or inflight is None or not all(map(is_scrapys, listening)):
            return urls
        # Scrapy's middlewares drop what is too deep or too long, and do not count it as a repeat.
        if depth >= self._depth_limit or max(map(len, urls)) > self._length_limit:
            return urls
        if depth > self._deepest:  # The stat `request_depth_max` counts repeats too.
            self._deepest = depth
            return urls
        try:
            links = dict(zip(urls, map(self._fingerprint, urls), strict=True))
        except ValueError:  # The usual path reports it.
            return urls
        return self._requests.drop_repeats(inflight, links)
