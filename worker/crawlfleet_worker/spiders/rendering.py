"""The built-in spider under `rules.render`: Chromium fetches each page and runs its scripts."""

import shutil
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ..compat.robots import is_for_robots
from ..runtime.errors import FatalError
from .rules_spider import RulesSpider
from .scope import Scope
from .sitemaps import is_for_sitemaps

if TYPE_CHECKING:
    from playwright.async_api import Page

_HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
_ON_NEW_PAGE = "playwright_page_init_callback"


def check() -> None:
    needed = {"scrapy-playwright": find_spec("scrapy_playwright"), "chromium": shutil.which("chromium")}
    if missing := [name for name, found in needed.items() if not found]:
        raise FatalError(
            "NoBrowser",
            f"rules.render needs {' and '.join(missing)}, which this worker lacks. Use the browser image, "
            "or install crawlfleet[browser] and put chromium on PATH.",
        )


class Render:
    """A downloader middleware. What it adds to `meta` is gone before a retry can carry it to the queue."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert isinstance(crawler.spider, RulesSpider)
        return cls(crawler.spider.scope)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if not (is_for_robots(request) or is_for_sitemaps(request)):
            request.meta.update({"playwright": True, _ON_NEW_PAGE: self._confine})

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if request.meta.pop(_ON_NEW_PAGE, None) and not self._scope.allows(response.url, request.url):
            raise IgnoreRequest(f"{request.url} leads outside allowedDomains")
        return response

    def process_exception(self, request: Request, exception: Exception, spider: Spider | None = None) -> None:
        if request.meta.pop(_ON_NEW_PAGE, None) and "ERR_BLOCKED_BY_CLIENT" in str(exception):
            raise IgnoreRequest(f"{request.url} redirects outside allowedDomains")

    async def _confine(self, page: "Page", request: Request) -> None:
        """Chromium follows redirects by itself, and Playwright's routes never see them."""
        from playwright.async_api import Error

        session = await page.context.new_cdp_session(page)

        async def decide(paused: dict[str, Any]) -> None:
            which = {"requestId": paused["requestId"]}
            with suppress(Error):  # The page has closed.
                if self._scope.allows(paused["request"]["url"], request.url):
                    await session.send("Fetch.continueRequest", which)
                else:
                    await session.send("Fetch.failRequest", which | {"errorReason": "BlockedByClient"})

        session.on("Fetch.requestPaused", decide)
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})


class RenderingSpider(RulesSpider):
    custom_settings = RulesSpider.custom_settings | {
        "DOWNLOADER_MIDDLEWARES": RulesSpider.custom_settings["DOWNLOADER_MIDDLEWARES"] | {Render: 950},
        "DOWNLOAD_HANDLERS": {"http": _HANDLER, "https": _HANDLER},
        "TWISTED_REACTOR": "twisted.internet.asyncioreactor.AsyncioSelectorReactor",
        "CONCURRENT_REQUESTS": 4,  # Each open page is a process of its own.
    }
