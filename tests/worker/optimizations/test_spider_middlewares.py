"""The merged spider middlewares do to each request what Scrapy's do, and the user's see every one."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy import Request, Spider
from scrapy.core.spidermw import SpiderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, JsonRequest
from scrapy.spidermiddlewares.depth import DepthMiddleware
from scrapy.spidermiddlewares.referer import ReferrerPolicy
from scrapy.statscollectors import MemoryStatsCollector

from crawlfleet_frontier import stats
from crawlfleet_worker.optimizations.spider_middlewares import merge
from kit import scrapys
from kit.fleets import write_files
from kit.sites import html


def state(one):
    if not isinstance(one, Request):
        return one
    return repr((type(one), one.url, one.priority, one.meta, one.headers, vars(one.headers)))


class Watching:
    """Notes what it sees, and recovers from an error with one more request."""

    def __init__(self):
        self.seen = []

    async def process_spider_output(self, response, result):
        async for one in result:
            self.seen.append(state(one))
            yield one

    def process_spider_exception(self, response, exception):
        return [Request("https://a.test/recovered")]


class OwnDepth(DepthMiddleware):
    def get_processed_request(self, request, response):
        request.priority += len(request.url)
        return super().get_processed_request(request, response)


class OwnPolicy(ReferrerPolicy):
    def referrer(self, response_url, request_url):
        return request_url


SETTINGS = [
    {"DEPTH_LIMIT": 2},
    {"DEPTH_PRIORITY": 3},
    {"DEPTH_STATS_VERBOSE": True},
    {"URLLENGTH_LIMIT": 20},
    {"URLLENGTH_LIMIT": 0},
    {"REFERER_ENABLED": False},
    {"REFERRER_POLICY": "same-origin"},
    {"REFERRER_POLICY": f"{__name__}.OwnPolicy"},
    {"SPIDER_MIDDLEWARES": {OwnDepth: 900, DepthMiddleware: None}},
    *({"SPIDER_MIDDLEWARES": {Watching: place}} for place in (10, 543, 750, 850, 950, 2000)),
]
POLICIES = [None, None, "no-referrer", "origin", "strict-origin", "origin-when-cross-origin", "unsafe-url"]
ORIGINS = ["https://a.test/"] * 3 + ["http://a.test/", "https://a.test.b/", "https://a.test", "ftp://a.test/"]
urls = st.builds(str.__add__, st.sampled_from(ORIGINS), st.sampled_from(["", "?a", "#a-longer-tail"]))
OUTPUTS = [Request] * 12 + [
    JsonRequest,
    lambda url: Request(url, meta={"depth": 9, "a": 1}, priority=4, encoding="utf-16"),
    lambda url: Request(url, meta={"depth_reset": True}),
    lambda url: Request(url, meta={"referrer_policy": "no-referrer"}),
    lambda url: Request(url, meta={"retry_times": 1}),
    lambda url: Request(url, headers={"Referer": "own"}),
    lambda url: Request(url, headers={"Accept": "*/*"}),
    lambda url: {"url": url},
    lambda url: None,
    lambda url: 1 / 0,
    "go deeper",
]


def scrape(is_merged, chosen, url, policy, depth, outputs):
    crawler = Crawler(Spider, {name: value for one in chosen for name, value in one.items()})
    crawler.stats, crawler.spider = MemoryStatsCollector(crawler), Spider("test")
    manager = SpiderMiddlewareManager.from_crawler(crawler)
    if is_merged:
        merge(manager)
        assert "MergedMiddlewares" in repr(manager.methods["process_spider_output"])
    request = Request(url, meta={"depth": depth} if depth else {})
    response = HtmlResponse(url, headers={"Referrer-Policy": policy} if policy else {}, request=request)

    async def callback():
        for make, link in outputs:
            if make == "go deeper":
                response.meta["depth"] += 1
            else:
                yield make(link)

    async def run():
        results = []
        try:
            async for one in await manager._process_callback_output(response, callback()):
                results.append(state(one))
        except ZeroDivisionError:
            results.append("error")
        return results

    results = asyncio.run(run())
    notes = [(getattr(one, "seen", None), getattr(one, "_warned", None)) for one in manager.middlewares]
    return results, notes, crawler.stats.get_stats(), response.meta


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(SETTINGS), max_size=3),
    urls,
    st.sampled_from(POLICIES),
    st.integers(0, 2),
    st.lists(st.tuples(st.sampled_from(OUTPUTS), urls), min_size=6, max_size=12),
)
def test_the_requests_and_the_stats_are_scrapys(chosen, url, policy, depth, outputs):
    assert scrape(True, chosen, url, policy, depth, outputs) == scrape(
        False, chosen, url, policy, depth, outputs
    )


SPIDER = """
    import json, os, scrapy

    class Rewriting:
        async def process_spider_output(self, response, result):
            async for one in result:
                if isinstance(one, scrapy.Request):
                    one.meta["noted"] = [one.meta.get("depth"), one.headers.get("Referer", b"").decode()]
                    if one.url.endswith("/again"):
                        one = one.replace(url=response.url + "?from")
                yield one

    class Test(scrapy.Spider):
        name, start_urls = "test", [os.environ["START"]]
        custom_settings = {"DEPTH_LIMIT": 2, "URLLENGTH_LIMIT": 60}
        custom_settings["SPIDER_MIDDLEWARES"] = {Rewriting: json.loads(os.environ["PLACE"])}

        def parse(self, response):
            kept = list(response.follow_all(css="a"))
            yield from kept
            yield {
                "url": response.url,
                "kept": [[one.url, one.meta, one.headers.get("Referer", b"").decode()] for one in kept],
            }
"""
WRITING_STATS = """
        def closed(self, reason):
            with open("stats", "w") as file:
                json.dump(self.crawler.stats.get_stats(), file, default=str)
"""
STATS = "dupefilter/filtered depth/request_ignored_count urllength/request_ignored_count request_depth_max"


@pytest.mark.parametrize("place", ["null", "543"])
def test_a_spider_that_keeps_its_repeats_finds_in_them_what_scrapy_left(serve, start_fleet, tmp_path, place):
    async def handler(request):
        links = ["/a", "/b", "/a", "/a#" + "x" * 60, "/b"]
        return html("page", links + {"/a": ["/again", "/c"], "/b": ["/again"]}.get(request.path, []))

    env = {"START": serve(handler).url(), "PLACE": place}
    write_files(tmp_path, {"spider.py": SPIDER + WRITING_STATS, "settings.py": "SPIDER_MODULES = ['spider']"})
    plain = scrapys.scrapy_crawl(
        tmp_path, "test", "-o", "items.json", env=env | {"SCRAPY_SETTINGS_MODULE": "settings"}
    )
    fleet = start_fleet(code=SPIDER, env=env).finish()
    assert plain.wait() == 0

    expected = json.loads((tmp_path / "items.json").read_text())
    assert sorted(fleet.items, key=str) == sorted(expected, key=str)
    ours, scrapys_own = stats.read(fleet.run), json.loads((tmp_path / "stats").read_text())
    assert [ours[name] for name in STATS.split()] == [scrapys_own[name] for name in STATS.split()]
