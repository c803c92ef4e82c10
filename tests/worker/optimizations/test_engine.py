"""A project's own components get the same calls, in the same order, with the speed-ups as without them."""

import pytest

from crawlfleet_frontier import stats
from kit.sites import html

PAGES = 120
SPIDER = """
    import asyncio, contextvars, logging, random
    import scrapy
    from scrapy import signals
    from scrapy.exceptions import DropItem, IgnoreRequest
    from scrapy.http import HtmlResponse
    from twisted.internet.defer import succeed

    logger = logging.getLogger("trace")
    mark = contextvars.ContextVar("mark", default=None)

    def note(url, *what):
        logger.warning("TRACE %s %r", url, what)

    def act(step, request, usual):
        \"""Mostly as usual, and now and then anything that a component can do.\"""
        note(request.url, step, request.headers, sorted(request.meta))
        chance = random.Random(f"{step} {request.url}")

        async def later():
            await asyncio.sleep(0.001)
            return usual

        def fail(error):
            raise error

        odd = [
            lambda: HtmlResponse(request.url, body=b"made"),
            lambda: request.replace(url=request.url + "/again"),
            lambda: fail(IgnoreRequest("no")),
            lambda: fail(KeyError("oops")),
            lambda: "nonsense",
            lambda: None,
            later,
            lambda: succeed(usual),
        ]
        return chance.choice(odd)() if chance.random() < 0.15 and request.url[-1] != "/" else usual

    class Downloading:
        def process_request(self, request):
            mark.set("set by a downloader middleware")
            return act(f"{type(self)} request", request, None)

        def process_response(self, request, response):
            note(request.url, response.status, sorted(response.headers), response.body)
            return act(f"{type(self)} response", request, response)

        def process_exception(self, request, exception):
            note(request.url, exception)
            return act(f"{type(self)} exception", request, None)

    class OldStyle(Downloading):
        def process_request(self, request, spider):
            return act(f"{spider.name} request", request, None)

    class Scraping:
        def process_spider_input(self, response):
            note(response.url, "input", mark.get())

        def process_spider_exception(self, response, exception):
            note(response.url, "exception", exception)

    class Pipeline:
        def process_item(self, item):
            note(item["url"], "pipeline", item)
            if item["url"].endswith("3"):
                raise DropItem("three")
            return item

    class Test(scrapy.Spider):
        name = "test"
        allowed_domains = ["127.0.0.1"]
        custom_settings = {
            "DOWNLOADER_MIDDLEWARES": {Downloading: 10, OldStyle: 950},
            "SPIDER_MIDDLEWARES": {Scraping: 500},
            "ITEM_PIPELINES": {Pipeline: 1},
        }

        @classmethod
        def from_crawler(cls, crawler, **arguments):
            spider = super().from_crawler(crawler, **arguments)
            for name in crawler.settings.getlist("HEARD"):
                def heard(request=None, response=None, name=name):
                    note((request or response).url, name)
                crawler.signals.connect(heard, getattr(signals, name), weak=False)
            return spider

        def parse(self, response):
            engine = self.crawler.engine
            note(response.url, "callback", response.request in engine.scraper.slot.active)
            yield from response.follow_all(css="a", errback=self.failed)
            yield {"url": response.url, "number": 1}
            yield {"url": response.url, "number": 2}
            if response.url.endswith("7"):
                raise ValueError("seven")
            if response.url.endswith("/"):
                logger.warning("ENGINE %s", engine._start_scheduled_request.__module__)

        def failed(self, failure):
            note(failure.request.url, "errback", failure.value)
"""
SIGNALS = ["request_reached_downloader", "response_downloaded", "request_left_downloader"]
SIGNALS += ["response_received", "item_scraped", "item_dropped", "spider_error"]
PATCH = """
    from scrapy.core.downloader import Downloader

    def fetch(self, request, real=Downloader.fetch):
        note(request.url, "patched")
        return real(self, request)

    Downloader.fetch = fetch
"""
COUNTS = ("downloader/", "item_", "response_", "spider_exceptions/", "offsite/", "log_count/ERROR")


async def handler(request):
    return html("page", [*map("/{}".format, range(PAGES)), "http://off.test/"] if request.path == "/" else [])


def traces(fleet):
    by_url = {}
    for line in fleet.log.splitlines():
        if "WARNING: TRACE " in line:
            url, what = line.partition("TRACE ")[2].split(" ", 1)
            by_url.setdefault(url, []).append(what)
    return by_url


@pytest.mark.parametrize(
    ("settings", "patch"),
    [
        ({}, ""),
        pytest.param({"HEARD": SIGNALS}, "", marks=pytest.mark.slow),
        pytest.param({}, PATCH, marks=pytest.mark.slow),
    ],
    ids=["components", "signal handlers", "a patched downloader"],
)
def test_each_page_meets_the_same_calls(serve, start_fleet, settings, patch):
    site = serve(handler)
    stock, quick = fleets = [
        start_fleet(code=SPIDER + patch, startUrls=[site.url()], settings=settings | {"FLEET_SPEEDUPS": on})
        for on in (False, True)
    ]
    counts = [
        {name: value for name, value in stats.read(fleet.finish().run).items() if name.startswith(COUNTS)}
        for fleet in fleets
    ]

    assert len(traces(stock)) > PAGES
    assert traces(quick) == traces(stock)
    assert quick.urls == stock.urls
    assert counts[1] == counts[0]
    assert ("ENGINE crawlfleet_worker" in quick.log) == (not patch)
