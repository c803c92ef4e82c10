"""Quick forms of the URL functions that Scrapy calls for every link.

Most URLs are plain: nothing in them needs quoting, resolving or sorting, and one regular expression can
tell. Every other URL goes to the real function. Both ways lie behind a small cache, since pages repeat links.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import ParseResult

from scrapy.crawler import Crawler

from ..interface import FleetContext
from .patching import is_stock, wrap

UrlFunction = Callable[..., str]

CACHED = 4096
LONGEST_CACHED = 512  # A page can hold a `data:` URL of megabytes.
# Labels are short enough for IDNA, and the port is one that reads back the same.
_ORIGIN = r"https?://(?:[a-z0-9-]{1,63}\.){0,8}[a-z0-9-]{1,63}(?::(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}))?"
_SEGMENTS = r"(?:/[\w~-][\w.~-]*+)*+"  # None is empty, and none starts with a dot.
_PATH = rf"(?=/){_SEGMENTS}/?"
_QUERY = r"(?:\?[\w.~=&-]+)?"

is_canonical = re.compile(_ORIGIN + _PATH + r"(?:\?[\w.~-]+=[\w.~-]*)?", re.ASCII).fullmatch
_is_plain = re.compile(_ORIGIN + _PATH + _QUERY, re.ASCII).fullmatch
_is_plain_path = re.compile(_PATH + _QUERY, re.ASCII).fullmatch
origin_of = re.compile(_ORIGIN + "(?=/)", re.ASCII).match
# Such a link takes no more from its base than the origin. `urljoin` deletes tabs and line ends first.
is_rooted = re.compile(r"/(?![/\t\r\n])|(?:https?:)?//\w").match
_KEEPS_ASCII = frozenset({"utf8", "utf-8", "ascii", "cp1252"})


def install(crawler: Crawler, fleet: FleetContext) -> None:
    wrap_url_functions()


@cache
def wrap_url_functions() -> None:
    """Once for the process, in the modules that call them for each link. Others keep the real ones."""
    for path, name, wrapper in (
        ("scrapy.http.request", "safe_url_string", quick_safe),
        ("scrapy.http.response.text", "urljoin", quick_join),
        ("scrapy.linkextractors.lxmlhtml", "urljoin", quick_join),
        ("scrapy.linkextractors.lxmlhtml", "safe_url_string", quick_safe),
        ("scrapy.linkextractors.lxmlhtml", "canonicalize_url", quick_canonical),
        ("scrapy.linkextractors.lxmlhtml", "url_has_any_extension", quick_extension),
        ("scrapy.utils.request", "canonicalize_url", quick_canonical),  # For an archive's fingerprints.
    ):
        if is_stock(getattr(module := import_module(path), name, None)):
            wrap(module, name, wrapper)


def quick_join(real: UrlFunction) -> UrlFunction:
    @lru_cache(CACHED)
    def from_origin(origin: str, url: str) -> str | None:
        if _is_plain_path(url):
            return origin + url
        if _is_plain(url):
            return url
        return real(origin, url) if is_rooted(url) else None

    @lru_cache(16)  # A page's links come together.
    def origin_in(base: str) -> str | None:
        return origin[0] if (origin := origin_of(base)) else None

    from_base = lru_cache(CACHED)(real)

    def join(base: str, url: str) -> str:
        if type(url) is not str or type(base) is not str or len(base) + len(url) > LONGEST_CACHED:
            return real(base, url)
        return ((origin := origin_in(base)) and from_origin(origin, url)) or from_base(base, url)

    return join


def quick_safe(real: UrlFunction) -> UrlFunction:
    @lru_cache(CACHED)
    def cached(url: str, encoding: str) -> str:
        return url if encoding in _KEEPS_ASCII and _is_plain(url) else real(url, encoding)

    def make_safe(url: Any, encoding: str = "utf8") -> str:
        is_short = type(url) is str and len(url) <= LONGEST_CACHED
        return cached(url, encoding) if is_short else real(url, encoding)

    return make_safe


def quick_canonical(real: UrlFunction) -> UrlFunction:
    cached = lru_cache(CACHED)(real)

    def canonicalize(url: Any, keep_fragments: bool = False) -> str:
        if type(url) is not str or len(url) > LONGEST_CACHED:
            return real(url, keep_fragments=keep_fragments)
        return url if is_canonical(url) else cached(url, keep_fragments=keep_fragments)

    return canonicalize


def quick_extension(real: Callable[[Any, Iterable[str]], bool]) -> Callable[[Any, Iterable[str]], bool]:
    def has_any_extension(url: Any, extensions: Iterable[str]) -> bool:
        is_parsed = isinstance(url, ParseResult)
        return url.path.lower().endswith(tuple(extensions)) if is_parsed else real(url, extensions)

    return has_any_extension
