"""Quick forms of the URL functions that Scrapy calls for every link.

Most URLs are plain: nothing in them needs quoting, resolving or sorting, and one regular expression can
tell. Every other URL goes to the real function, behind a small cache.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import ParseResult

from scrapy.crawler import Crawler

from ..interface import FleetContext
from .patching import wrap

UrlFunction = Callable[..., str]

_CACHED = 4096
# Labels are short enough for IDNA, and the port is one that reads back the same.
_ORIGIN = r"https?://(?:[a-z0-9-]{1,63}\.){0,8}[a-z0-9-]{1,63}(?::(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}))?"
_SEGMENTS = r"(?:/[\w~-][\w.~-]*+)*+"  # None is empty, and none starts with a dot.
_PATH = rf"(?=/){_SEGMENTS}/?"
_QUERY = r"(?:\?[\w.~=&-]+)?"

is_canonical = re.compile(_ORIGIN + _PATH + r"(?:\?[\w.~-]+=[\w.~-]*)?", re.ASCII).fullmatch
_is_plain = re.compile(_ORIGIN + _PATH + _QUERY, re.ASCII).fullmatch
_is_plain_path = re.compile(_PATH + _QUERY, re.ASCII).fullmatch
_origin_of = re.compile(_ORIGIN + "(?=/)", re.ASCII).match
_KEEPS_ASCII = frozenset({"utf8", "utf-8", "ascii", "cp1252"})


def install(crawler: Crawler, fleet: FleetContext) -> None:
    wrap_url_functions()


@cache
def wrap_url_functions() -> None:
    """Once for the process, in the modules that call them for each link. Others keep the real ones."""
    for module, name, wrapper in (
        ("scrapy.http.request", "safe_url_string", quick_safe),
        ("scrapy.http.response.text", "urljoin", quick_join),
        ("scrapy.linkextractors.lxmlhtml", "urljoin", quick_join),
        ("scrapy.linkextractors.lxmlhtml", "safe_url_string", quick_safe),
        ("scrapy.linkextractors.lxmlhtml", "canonicalize_url", quick_canonical),
        ("scrapy.linkextractors.lxmlhtml", "url_has_any_extension", quick_extension),
    ):
        wrap(import_module(module), name, wrapper)


def quick_join(real: UrlFunction) -> UrlFunction:
    cached = lru_cache(_CACHED)(real)

    def join(base: str, url: str) -> str:
        if type(url) is not str or type(base) is not str:
            return real(base, url)
        if origin := _origin_of(base):
            if _is_plain_path(url):
                return origin[0] + url
            if _is_plain(url):
                return url
        return cached(base, url)

    return join


def quick_safe(real: UrlFunction) -> UrlFunction:
    cached = lru_cache(_CACHED)(real)

    def make_safe(url: Any, encoding: str = "utf8") -> str:
        if type(url) is not str:
            return real(url, encoding)
        return url if _is_plain(url) and encoding in _KEEPS_ASCII else cached(url, encoding)

    return make_safe


def quick_canonical(real: UrlFunction) -> UrlFunction:
    cached = lru_cache(_CACHED)(real)

    def canonicalize(url: Any, keep_fragments: bool = False) -> str:
        return url if type(url) is str and is_canonical(url) else cached(url, keep_fragments=keep_fragments)

    return canonicalize


def quick_extension(real: Callable[[Any, Iterable[str]], bool]) -> Callable[[Any, Iterable[str]], bool]:
    def has_any_extension(url: Any, extensions: Iterable[str]) -> bool:
        is_parsed = isinstance(url, ParseResult)
        return url.path.lower().endswith(tuple(extensions)) if is_parsed else real(url, extensions)

    return has_any_extension
