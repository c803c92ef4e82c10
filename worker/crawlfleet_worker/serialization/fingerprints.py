"""Fingerprints: the digests by which the dupefilter tells that two requests are equal."""

from collections.abc import Callable
from functools import partial
from hashlib import blake2b
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.utils.python import to_bytes
from scrapy.utils.request import RequestFingerprinter, fingerprint
from w3lib.url import canonicalize_url

from crawlfleet_frontier.messages import DIGEST_BYTES

from ..runtime.errors import FatalError
from ..settings.classes import class_in, name_of, owner_of
from ..settings.options import DupefilterChoice

# In `meta`. A request is a duplicate only of one with the same role, so a link to a sitemap cannot hide it.
ROLE = "_fleet_role"

_BY_REQUEST = "method, URL and body"
_STOCK_FILTERS = {
    "scrapy.dupefilters.BaseDupeFilter",
    "scrapy.dupefilters.RFPDupeFilter",
    "scrapy_redis.dupefilter.RFPDupeFilter",
}


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=DIGEST_BYTES).digest()


class Fingerprinter:
    """`by` says, in words, what makes two requests equal."""

    def __init__(self, crawler: Crawler) -> None:
        cls = class_in(crawler.settings, "DUPEFILTER_CLASS")
        if not _is_stock(cls, "request_seen", "open"):
            raise FatalError(
                "UnsupportedDupefilter",
                f"DUPEFILTER_CLASS {name_of(cls)} decides by itself what was seen, which a fleet does in "
                "Redis. Override request_fingerprint() alone, or use REQUEST_FINGERPRINTER_CLASS or "
                "FLEET_DUPEFILTER.",
            )
        self.filters = owner_of(cls, "request_seen") != name_of(BaseDupeFilter)
        self.by, identity = _identity(crawler, cls)
        self.identify: Callable[[Request], bytes] = lambda request: digest(identity(request))
        self.is_by_url = self.by == _BY_REQUEST and _is_unpatched(crawler.request_fingerprinter)

    def fingerprint(self, request: Request) -> bytes | None:
        """None for a request that is never filtered."""
        if not self.filters or request.dont_filter:
            return None
        role = request.meta.get(ROLE)
        return digest(role.encode() + self.identify(request)) if role else self.identify(request)


def _is_stock(cls: type, *methods: str) -> bool:
    return all(owner_of(cls, method) in _STOCK_FILTERS for method in methods)


def _is_unpatched(fingerprinter: Any) -> bool:
    """A project's own function, patched into Scrapy's fingerprinter, may read any part of a request."""
    functions = fingerprinter.fingerprint, fingerprinter._fingerprint
    homes = {getattr(one, "__globals__", {}).get("__name__") for one in functions}
    return homes == {RequestFingerprinter.__module__}


def _identity(crawler: Crawler, cls: Any) -> tuple[str, Callable[[Request], bytes]]:
    settings, fingerprinter = crawler.settings, crawler.request_fingerprinter
    ways: dict[str, tuple[str, Callable[[Request], bytes]]] = {}
    if type(fingerprinter) is not RequestFingerprinter:
        ways["REQUEST_FINGERPRINTER_CLASS"] = name_of(type(fingerprinter)), fingerprinter.fingerprint
    if hasattr(cls, "request_fingerprint") and not _is_stock(cls, "request_fingerprint"):
        own = cls.from_spider(crawler.spider) if hasattr(cls, "from_spider") else cls.from_crawler(crawler)
        # It may call the fingerprinter, or not, as in one process.
        ways = {"DUPEFILTER_CLASS": (name_of(cls), lambda one: to_bytes(own.request_fingerprint(one)))}
    if DupefilterChoice.read(settings).fleet_dupefilter == "url":
        ways["FLEET_DUPEFILTER"] = "URL", lambda request: canonicalize_url(request.url).encode()
    if headers := sorted({name.strip().lower() for name in settings.getlist("FLEET_DUPEFILTER_HEADERS")}):
        by = f"{_BY_REQUEST}, with {', '.join(headers)}"
        ways["FLEET_DUPEFILTER_HEADERS"] = by, partial(fingerprint, include_headers=headers)
    if len(ways) > 1:
        raise FatalError(
            "InvalidSettings", f"{' and '.join(ways)} each say which requests are equal. Keep one of them."
        )
    return next(iter(ways.values()), (_BY_REQUEST, fingerprinter.fingerprint))
