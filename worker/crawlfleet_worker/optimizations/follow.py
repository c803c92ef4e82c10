"""Makes `response.follow` cheap for the links that page after page repeats.

The result is a real `Request`. What is saved is the way there: the encoding and the base URL are looked up
once for a page, a link's URL once for a site, and the request's fields are filled in directly.
"""

import weakref
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from importlib import import_module
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.selector import Selector

from ..interface import FleetContext
from .patching import is_stock, is_untouched, wrap
from .urls import CACHED, LONGEST_CACHED, is_rooted, origin_of
from .versions import is_checked

_scrapy: Any = import_module("scrapy.http.response.text")
_requests: Any = import_module("scrapy.http.request")


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy") and is_untouched(Request, HtmlResponse):
        _wrap_once()


@cache
def _wrap_once() -> None:
    wrap(TextResponse, "follow", quick_follow)


def quick_follow(real: Callable[..., Request]) -> Callable[..., Request]:
    latest: tuple[Callable[[], object], str | None, str] = (lambda: None, None, "")  # Page, origin, encoding.

    @wraps(real)
    def follow(
        self: TextResponse,
        url: Any,
        callback: Any = None,
        method: str = "GET",
        headers: Any = None,
        body: Any = None,
        cookies: Any = None,
        meta: Any = None,
        encoding: str | None = None,
        priority: int = 0,
        dont_filter: bool = False,
        errback: Any = None,
        cb_kwargs: Any = None,
        flags: Any = None,
    ) -> Request:
        nonlocal latest
        page, origin, own_encoding = latest
        if page() is not self:
            page, origin, own_encoding = latest = weakref.ref(self), _origin(self), self.encoding
        if not (
            origin
            and method == "GET"
            and headers is body is cookies is encoding is flags is None
            and type(priority) is int
            and (callback is None or callable(callback))
            and (errback is None or callable(errback))
            and (meta is None or (type(meta) is dict and "verbatim_url" not in meta))
            and type(href := url if type(url) is str else _href_of(url)) is str
            and len(href) <= LONGEST_CACHED
            and (link := _resolve(origin, href, own_encoding))
        ):
            options = method, headers, body, cookies, meta, encoding, priority, dont_filter, errback
            return real(self, url, callback, *options, cb_kwargs, flags)
        request: Any = Request.__new__(Request)
        request._url, request._encoding, request.method = link, own_encoding, "GET"
        request.callback, request.errback = callback, errback
        request.priority, request.dont_filter = priority, dont_filter
        request._meta = dict(meta) if meta else None
        request._cb_kwargs = dict(cb_kwargs) if cb_kwargs else None
        request._headers = request._cookies = request._flags = None
        request._body = b""
        return request  # type: ignore[no-any-return]

    return follow


def _origin(page: TextResponse) -> str | None:
    """None if the user's code has a part in making this page's requests. It may be patched in at any time."""
    steps = (
        *(Response.follow, HtmlResponse.urljoin, _scrapy.urljoin),
        *(Request.__init__, Request._set_url, _requests.safe_url_string),
    )
    if type(page) is not HtmlResponse or getattr(page, "__dict__", None) or not all(map(is_stock, steps)):
        return None
    return origin[0] if (origin := origin_of(_scrapy.get_base_url(page))) else None


def _href_of(url: Any) -> Any:
    return _scrapy._url_from_selector(url) if isinstance(url, Selector) else None


@lru_cache(CACHED)
def _resolve(origin: str, href: str, encoding: str) -> str | None:
    """None for a link that needs more of its page's URL than the origin."""
    if not is_rooted(href):
        return None
    # Only a base with a path is joined the quick way.
    return Request(_scrapy.urljoin(f"{origin}/", href), encoding=encoding).url
