"""The built-in spider."""

import re
from collections.abc import AsyncIterator, Iterator
from importlib.metadata import version
from typing import Any, Self

from scrapy import Request, Selector, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.utils.response import get_base_url

from ..interface import REFETCH
from ..optimizations.known_links import LinkFilter, keep_all
from ..serialization.seeds import web_url
from . import content, markdown
from .links import CachedLinks, Links
from .robots import StrictRobots
from .rules import Field, Follow, Rules
from .scope import Scope
from .sitemaps import ReadsSitemaps, names_sitemap


class RedirectGuard:
    """A downloader middleware, ahead of robots.txt, so that no request at all leaves the scope."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert isinstance(crawler.spider, RulesSpider)
        return cls(crawler.spider.scope)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        trail = request.meta.get("redirect_urls")
        if trail and not self._scope.allows(request.url, trail[0]):
            raise IgnoreRequest(f"{trail[0]} redirects to {request.url}, outside allowedDomains")


class RulesSpider(ReadsSitemaps):
    custom_settings: dict[Any, Any] = {
        "ROBOTSTXT_OBEY": True,
        "USER_AGENT": f"crawlfleet/{version('crawlfleet')} Scrapy/{version('scrapy')}",
        "DOWNLOADER_MIDDLEWARES": {RedirectGuard: 40, StrictRobots: 101},
        "DOWNLOAD_MAXSIZE": content.MAX_PAGE_BYTES,
    }

    def __init__(self, name: str, rules: Rules, start_urls: list[str]) -> None:
        super().__init__(name, start_urls=list(dict.fromkeys(start_urls)))
        self.scope = Scope(rules.allowed_domains, [Request(url).url for url in self.start_urls])
        self._follow = rules.follow or Follow()
        self._links = Links(self._follow, self.scope)
        self._without_known: LinkFilter = keep_all
        self._extracts = [(re.compile(extract.match), extract) for extract in rules.extract]
        self.reads_sitemaps = rules.sitemaps
        self.in_scope, self.to_follow = self.scope.allows, self._links.resolve

    @classmethod
    def from_crawler(cls, crawler: Crawler, *arguments: Any, **keywords: Any) -> Self:
        crawler.signals.connect(content.stop_if_unusable, signals.headers_received)
        return super().from_crawler(crawler, *arguments, **keywords)

    def use_fleet_speedups(self, without_known: LinkFilter) -> None:
        """The worker calls it unless `FLEET_SPEEDUPS` is false."""
        self._links, self._without_known = CachedLinks(self._follow, self.scope), without_known
        self.to_follow = self._links.resolve

    async def start(self) -> AsyncIterator[Request]:
        for request in self.start_requests():
            yield request

    def start_requests(self) -> Iterator[Request]:
        for url in self.start_urls:
            yield from self.make_request_from_data(url.encode())

    def make_request_from_data(self, data: bytes) -> Iterator[Request]:
        url = web_url(data.decode())
        if not (self.reads_sitemaps and names_sitemap(url)):
            # With `dont_filter`, a link back to a start page would fetch it a second time.
            yield Request(url, meta={REFETCH: True})
        if self.reads_sitemaps:
            yield self.find_sitemaps(url)

    def parse(self, response: Response) -> Iterator[Any]:
        if content.was_stopped(response) or not isinstance(response, TextResponse):
            return
        extracts = [extract for pattern, extract in self._extracts if pattern.search(response.url)]
        if not (extracts or isinstance(response, HtmlResponse)):
            return
        page = Selector(response)  # `response.selector` would keep the tree for as long as the response.
        if not self._extracts:
            yield {"url": response.url, "status": response.status, "title": page.css("title::text").get()}
        for extract in extracts:
            for part in page.css(extract.each) if extract.each else [page]:
                yield {"url": response.url} | {
                    name: _value(part, field, response) for name, field in extract.fields.items()
                }
        if isinstance(response, HtmlResponse):
            yield from map(Request, self._without_known(response, self._links.of(response, page)))


def _value(part: Selector, field: Field, response: TextResponse) -> str | list[str] | None:
    if field.markdown is not None:
        texts = markdown.of(part, field.markdown, get_base_url(response))
        return list(texts) if field.all else next(texts, "") or None
    found = part.css(field.css) if field.css is not None else part.xpath(field.xpath or "")
    return found.getall() if field.all else found.get()
