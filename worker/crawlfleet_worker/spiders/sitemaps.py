"""The built-in spider under `rules.sitemaps`: finds a site's sitemaps, and asks for the pages in them."""

import logging
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urljoin, urlsplit

from protego import Protego
from scrapy import Request, Spider
from scrapy.http import Response
from twisted.python.failure import Failure

from ..interface import MODIFIED, REFETCH
from ..interface.signals import warned
from ..serialization.fingerprints import ROLE
from . import sitemap_format
from .sitemap_format import BadSitemap, Entry, NotASitemap

logger = logging.getLogger(__name__)

_MAX_NESTING = 5
_NESTING, _GUESSED_FOR = "_fleet_sitemap_nesting", "_fleet_sitemap_guessed_for"
_NO_FILE = [400, 401, 403, 404, 405, 410]


def is_for_sitemaps(request: Request) -> bool:
    return request.meta.get(ROLE) == "sitemaps"


def names_sitemap(start_url: str) -> bool:
    return urlsplit(start_url).path.lower().endswith((".xml", ".xml.gz"))


class ReadsSitemaps(Spider):
    """A base class, because only a method of the spider can be the callback of a queued request."""

    reads_sitemaps = False
    in_scope: Callable[[str, str], bool]  # For a URL, and that of the page that names it.
    to_follow: Callable[[str, str], str | None]  # For a base and a link: its URL, if `follow` allows it.

    def find_sitemaps(self, start_url: str) -> Request:
        if names_sitemap(start_url):
            return self._request(start_url, {REFETCH: True})
        meta = {ROLE: "sitemaps", "dont_obey_robotstxt": True, "handle_httpstatus_list": _NO_FILE}
        return Request(urljoin(start_url, "/robots.txt"), self.parse_robots, meta=meta)

    def parse_robots(self, response: Response) -> Iterator[Request]:
        text = response.body.decode("utf-8-sig", "ignore") if response.status < 300 else ""
        if named := [Entry(url, is_sitemap=True) for url in Protego.parse(text).sitemaps]:
            yield from self._requests(response, iter(named))
        else:
            site = urljoin(response.meta.get("redirect_urls", [response.url])[0], "/")
            guess = self._request(f"{site}sitemap.xml", {_GUESSED_FOR: site})
            yield guess.replace(errback=self.guess_failed)

    def parse_sitemap(self, response: Response) -> Iterator[Request]:
        try:
            yield from self._requests(response, sitemap_format.entries(response.body))
        except NotASitemap:
            if _GUESSED_FOR not in response.meta:
                raise
            self._warn_of_none(response.meta, "is something else")

    def guess_failed(self, failure: Failure) -> None:
        response = getattr(failure.value, "response", None)
        cause = f"gave HTTP {response.status}" if response else f"could not be read: {failure.value}"
        self._warn_of_none(failure.request.meta, cause)  # type: ignore[attr-defined]

    def _request(self, url: str, meta: dict[str, Any] | None = None) -> Request:
        own = {ROLE: "sitemaps", "download_maxsize": sitemap_format.MAX_BYTES, "download_warnsize": 0}
        return Request(url, self.parse_sitemap, meta=own | (meta or {}))

    def _requests(self, response: Response, entries: Iterator[Entry]) -> Iterator[Request]:
        nesting, is_empty, has_told = response.meta.get(_NESTING, 0) + 1, True, False
        is_incremental = self.settings.getbool("FLEET_INCREMENTAL")
        for entry in entries:
            is_empty = False
            # Scrapy adds one to this. A sitemap counts as a start page, so that its loss is a failure, and
            # a page in it as a start page's link.
            response.meta["depth"] = -1 if entry.is_sitemap else 0
            if not (url := self._within_scope(response, entry.url)):
                if entry.is_sitemap or not has_told:
                    self._warn_of_outside(response, entry)
                has_told = True
            elif entry.is_sitemap:
                if nesting > _MAX_NESTING:
                    raise BadSitemap(f"its sitemaps are nested over {_MAX_NESTING} deep, the limit")
                yield self._request(url, {_NESTING: nesting})
            elif url := self.to_follow(response.url, url):
                yield Request(
                    url, meta={MODIFIED: entry.modified} if is_incremental and entry.modified else {}
                )
        if is_empty:
            self._warn("empty sitemap", f"The sitemap {response.url} lists no pages.")

    def _within_scope(self, response: Response, link: str) -> str | None:
        try:
            url = urljoin(response.url, link)
            return url if self.in_scope(url, response.url) else None
        except ValueError:
            return None

    def _warn_of_outside(self, response: Response, entry: Entry) -> None:
        kind = "sitemap" if entry.is_sitemap else "page"
        self._warn(
            f"{kind} out of scope",
            f"{response.url} names the {kind} {entry.url[:200]}, which is left out: it is not a URL within "
            "rules.allowedDomains.",
        )

    def _warn_of_none(self, meta: dict[str, Any], cause: str) -> None:
        self._warn(
            "no sitemap",
            f"{meta[_GUESSED_FOR]} has no sitemap, so only links lead to its pages: its robots.txt names "
            f"none, and /sitemap.xml {cause}.",
        )

    def _warn(self, key: str, message: str) -> None:
        """A crawl may have thousands of sites, so the run keeps one warning of each kind."""
        logger.info("%s", message)
        self.crawler.signals.send_catch_log(warned, key=key, message=f"{message} The log names any others.")
