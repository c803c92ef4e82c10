"""Scrapy's own fingerprint of a plain GET, without the parsing and the JSON encoder."""

from collections.abc import Callable
from hashlib import sha1

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils import request as fingerprinting

from ..interface import FleetContext
from .patching import is_stock, wrap
from .urls import LONGEST_CACHED, is_canonical

Fingerprint = Callable[[Request], bytes]

_CACHED = 16_384
_TEMPLATE = b'{"body": "", "headers": {}, "method": "GET", "url": "%b"}'
_SAMPLE = "https://example.com/a?b=c"


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if (fingerprinter := fleet.fingerprinter).is_by_url:
        if is_stock(vars(fingerprinting)["canonicalize_url"]):
            wrap(crawler.request_fingerprinter, "_fingerprint", quick_fingerprint)
        fingerprinter.identify = by_url(fingerprinter.identify)


def by_url(real: Fingerprint) -> Fingerprint:
    """For a function that reads nothing of a plain GET but its URL. Most links have been met lately."""
    known: dict[str, bytes] = {}

    def fingerprint(request: Request) -> bytes:
        if request.method != "GET" or request._body or "verbatim_url" in (request._meta or ()):
            return real(request)
        if (found := known.get(url := request.url)) is None:
            found = real(request)
            if len(known) >= _CACHED:
                known.clear()
            if len(url) <= LONGEST_CACHED:
                known[url] = found
        return found

    return fingerprint


def quick_fingerprint(real: Fingerprint) -> Fingerprint:
    """`real` itself, unless it is the function that this one stands for."""

    def fingerprint(request: Request) -> bytes:
        if request.method == "GET" and not request.body and is_canonical(url := request.url):
            return sha1(_TEMPLATE % url.encode(), usedforsecurity=False).digest()
        return real(request)

    sample = Request(_SAMPLE)
    return fingerprint if fingerprint(sample) == real(sample) else real
