"""Each optimization gives what Scrapy gives."""

from urllib.parse import urljoin, urlparse

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy import Request
from scrapy.utils.request import fingerprint
from scrapy.utils.url import url_has_any_extension
from w3lib.url import canonicalize_url, safe_url_string

from crawlfleet_worker.optimizations import urls
from crawlfleet_worker.optimizations.fingerprints import by_url, quick_fingerprint
from kit.links import hrefs, whole
from kit.sites import html

quick = settings(max_examples=400, derandomize=True, deadline=None, database=None)


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except ValueError:
        return ValueError


@quick
@given(whole, hrefs, st.sampled_from(["utf-8", "gbk", "utf-16"]), st.booleans())
def test_the_url_functions_agree_with_the_real_ones(url, href, encoding, keep):
    for make_quick, real, arguments, keywords in [
        (urls.quick_join, urljoin, (url, href), {}),
        (urls.quick_safe, safe_url_string, (url, encoding), {}),
        (urls.quick_canonical, canonicalize_url, (url,), {"keep_fragments": keep}),
        (urls.quick_extension, url_has_any_extension, (urlparse(url), {".pdf"}), {}),
    ]:
        assert outcome(make_quick(real), *arguments, **keywords) == outcome(real, *arguments, **keywords)


@quick
@given(whole, st.sampled_from([{}, {}, {"method": "POST"}, {"body": "b"}, {"meta": {"verbatim_url": True}}]))
def test_the_fingerprint_is_scrapys(url, arguments):
    shortened = quick_fingerprint(fingerprint)
    assert shortened is not fingerprint
    cached = by_url(shortened)
    cached(Request(url))
    assert cached(Request(url, **arguments)) == fingerprint(Request(url, **arguments))


def test_another_fingerprint_function_is_left_alone():
    def other(request):
        return request.url.encode()

    assert quick_fingerprint(other) is other


WATCHERS = {
    "spider middleware": """
        custom_settings = {"SPIDER_MIDDLEWARES": {Counting: 500}}
    """,
    "signal handler": """
        def __init__(self, **arguments):
            super().__init__(**arguments)
            dispatcher.connect(count, scrapy.signals.request_scheduled)
    """,
}
WATCHED_SPIDER = """
    import scrapy
    from pydispatch import dispatcher

    seen = []

    def count(request):
        seen.append(request.url)

    class Counting:
        async def process_spider_output(self, response, result):
            async for one in result:
                if isinstance(one, scrapy.Request):
                    count(one)
                yield one

    class Test(scrapy.Spider):
        name = "test"
        def parse(self, response):
            yield from response.follow_all(css="a")
            yield {"repeats": sum(url.endswith("/repeat") for url in seen)}
"""


@pytest.mark.parametrize("watcher", WATCHERS)
def test_the_users_code_sees_every_repeat(serve, start_fleet, watcher):
    async def handler(request):
        return html("page", ["/repeat"] * 5 if request.path == "/" else [])

    site = serve(handler)
    fleet = start_fleet(code=WATCHED_SPIDER + WATCHERS[watcher], startUrls=[site.url()], warns=True).finish()
    assert fleet.items[-1] == {"repeats": 5}


def test_a_worker_imports_no_large_library_that_the_crawl_does_without(start_fleet):
    code = """
        import sys, scrapy

        class Test(scrapy.Spider):
            name, start_urls = "test", ["data:,"]
            def parse(self, response):
                yield {"first": True}
                yield scrapy.Request("data:,more", self.report)
            def report(self, response):
                yield {"imported": [name for name in ("aiohttp", "pydantic") if name in sys.modules]}
    """
    assert start_fleet(code=code).finish().items[-1] == {"imported": []}
