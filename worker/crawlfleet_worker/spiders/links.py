"""The links that the built-in spider follows: those that Scrapy's `LinkExtractor` finds, for less work."""

import re
from functools import lru_cache
from urllib.parse import urljoin, urlparse

from lxml.etree import XPath
from scrapy import Selector
from scrapy.http import HtmlResponse
from scrapy.linkextractors import IGNORED_EXTENSIONS
from scrapy.utils.response import get_base_url
from w3lib.html import HTML5_WHITESPACE
from w3lib.url import safe_url_string

from ..optimizations.urls import is_canonical, quick_join, quick_safe
from .rules import Follow
from .scope import Scope, origin_of

_CACHED = 16_384
_LONGEST_CACHED = 500  # A link can hold a whole file, as a `data:` URL does.
_ENDINGS = tuple(f".{extension}" for extension in IGNORED_EXTENSIONS)

_of_anchors = XPath("descendant::a/@href", smart_strings=False, regexp=False)
_is_rooted = re.compile(r"(?:https?:)?//\w|/\w|/$").match
_has_own_path = re.compile(r"[\w.-]+(?:/|$|#|\?)").match
_join, _make_safe = quick_join(urljoin), quick_safe(safe_url_string)


class Links:
    def __init__(self, follow: Follow, scope: Scope) -> None:
        self._allow, self._deny = ([re.compile(one) for one in kind] for kind in (follow.allow, follow.deny))
        self._scope = scope

    def of(self, response: HtmlResponse, page: Selector) -> list[str]:
        """Those that are to be followed, each once and without its fragment."""
        root = page.root
        hrefs = _of_anchors(root) + [
            area.get("href") for area in root.iterdescendants("area") if "href" in area.attrib
        ]
        return list(filter(None, dict.fromkeys(self._targets(response, hrefs))))

    def resolve(self, base: str, href: str, encoding: str = "utf-8") -> str | None:
        """None if `follow` leaves the link out. It does not look at the scope."""
        try:
            url, path = self._url_and_path(base, href, encoding)
        except ValueError:
            return None
        is_allowed = not self._allow or any(pattern.search(url) for pattern in self._allow)
        is_denied = path.lower().endswith(_ENDINGS) or any(pattern.search(url) for pattern in self._deny)
        return url.partition("#")[0] if is_allowed and not is_denied else None

    def _targets(self, response: HtmlResponse, hrefs: list[str]) -> list[str | None]:
        base = get_base_url(response)
        return [self._target(base, self._trimmed(href), response.encoding, response.url) for href in hrefs]

    def _trimmed(self, href: str) -> str:
        """Only a pattern could tell one fragment from another."""
        href = href.strip(HTML5_WHITESPACE)
        return href if self._allow or self._deny else href.partition("#")[0]

    def _target(self, base: str, href: str, encoding: str, coming_from: str) -> str | None:
        url = self.resolve(base, href, encoding)
        return url if url and self._scope.allows(url, coming_from) else None

    def _url_and_path(self, base: str, href: str, encoding: str) -> tuple[str, str]:
        url = safe_url_string(urljoin(base, href), encoding)
        return url, urlparse(url).path


class CachedLinks(Links):
    """Gives the same links, and works out only once those that pages share, such as a menu's.

    A link such as `/cart` leads to the same place from every page of a site, and one such as `next.html` from
    every page of a folder.
    """

    def __init__(self, follow: Follow, scope: Scope) -> None:
        super().__init__(follow, scope)
        self._rooted: dict[tuple[str, str, str], dict[str, str | None]] = {}  # By site, then by `href`.
        self._rooted_count = 0
        self._cached_target = lru_cache(_CACHED)(self._target)

    def _targets(self, response: HtmlResponse, hrefs: list[str]) -> list[str | None]:
        base, encoding, origin = get_base_url(response), response.encoding, origin_of(response.url)
        if self._rooted_count + len(self._rooted) > _CACHED:
            self._rooted, self._rooted_count = {}, 0
        rooted, folder = self._rooted.setdefault((origin_of(base), encoding, origin), {}), _join(base, "./")

        def target(written: str) -> str | None:
            href = self._trimmed(written)
            if len(written) > _LONGEST_CACHED:
                return self._target(base, href, encoding, origin)
            if not _is_rooted(href):
                return self._cached_target(folder if _has_own_path(href) else base, href, encoding, origin)
            self._rooted_count += 1
            return rooted.setdefault(written, self._target(base, href, encoding, origin))

        return [rooted[href] if href in rooted else target(href) for href in dict.fromkeys(hrefs)]

    def _url_and_path(self, base: str, href: str, encoding: str) -> tuple[str, str]:
        if len(href) > _LONGEST_CACHED:
            return super()._url_and_path(base, href, encoding)
        url = _make_safe(_join(base, href), encoding)
        return url, url.partition("?")[0] if is_canonical(url) else urlparse(url).path
