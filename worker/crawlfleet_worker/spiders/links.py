"""The links that the built-in spider follows: those that Scrapy's `LinkExtractor` finds, for less work."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import urljoin, urlparse

from lxml.etree import XPath
from scrapy.http import HtmlResponse
from scrapy.linkextractors import IGNORED_EXTENSIONS
from scrapy.utils.response import get_base_url
from w3lib.html import HTML5_WHITESPACE
from w3lib.url import safe_url_string

from ..optimizations.urls import quick_join, quick_safe
from .rules import Follow

_CACHED = 16_384
_ENDINGS = tuple(f".{extension}" for extension in IGNORED_EXTENSIONS)

_hrefs = (
    XPath("descendant::a/@href", smart_strings=False),
    XPath("descendant::area/@href", smart_strings=False),
)
_has_own_path = re.compile(r"[\w.-]+(?:/|$|#|\?)|/\w|https?://\w").match
_join, _make_safe = quick_join(urljoin), quick_safe(safe_url_string)


class Links:
    def __init__(self, follow: Follow) -> None:
        self._allow, self._deny = ([re.compile(one) for one in kind] for kind in (follow.allow, follow.deny))
        self._resolve = lru_cache(_CACHED)(self._resolve_anew)

    def of(self, response: HtmlResponse) -> Iterator[str]:
        """Each once, without its fragment."""
        root, base, encoding = response.selector.root, get_base_url(response), response.encoding
        hrefs = (href.strip(HTML5_WHITESPACE) for find in _hrefs for href in find(root))
        if not (self._allow or self._deny):  # Only a pattern could tell one fragment from another.
            hrefs = (href.partition("#")[0] for href in hrefs)
        # Pages of one folder share their links, and so the cache, unless a link leans on the page's name.
        folder = _join(base, "./")
        urls = (
            self._resolve(folder if _has_own_path(href) else base, href, encoding)
            for href in dict.fromkeys(hrefs)
        )
        return filter(None, dict.fromkeys(urls))

    def resolve(self, base: str, href: str) -> str | None:
        """For a link that is not in HTML. None if it is not to be followed."""
        return self._resolve_anew(base, href, "utf-8")

    def _resolve_anew(self, base: str, href: str, encoding: str) -> str | None:
        try:
            url = _make_safe(_join(base, href), encoding)
            path = urlparse(url).path
        except ValueError:
            return None
        is_allowed = not self._allow or any(pattern.search(url) for pattern in self._allow)
        is_denied = path.lower().endswith(_ENDINGS) or any(pattern.search(url) for pattern in self._deny)
        return url.partition("#")[0] if is_allowed and not is_denied else None
