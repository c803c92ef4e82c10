"""The speed-ups of a callback are on in a worker, and give way to a setting, a patch or another version."""

import pytest

from kit.sites import html

SPIDER = """
    import functools, parsel.selector, scrapy
    from scrapy.linkextractors.lxmlhtml import LxmlParserLinkExtractor
    from scrapy.loader import ItemLoader
    from crawlfleet_worker.optimizations import versions

    def patch(owner, name):
        real = getattr(owner, name)
        setattr(owner, name, functools.wraps(real)(lambda *given, **named: real(*given, **named)))

    class Passing:
        async def process_spider_output(self, response, result):
            async for one in result:
                yield one

    class Test(scrapy.Spider):
        name, start_urls = "test", ["data:,"]
        custom_settings = {"SPIDER_MIDDLEWARES": {Passing: 543}}

        def parse(self, response):
            functions = [
                scrapy.Selector.xpath,
                parsel.selector._get_xpath_evaluator,
                ItemLoader.__init__,
                LxmlParserLinkExtractor._iter_links,
                scrapy.http.TextResponse.follow,
                *filter(None, self.crawler.engine.scraper.spidermw.methods["process_spider_output"]),
            ]
            modules = (one.__globals__["__name__"].rpartition(".") for one in functions)
            yield {"on": [name for package, _, name in modules if package.endswith("optimizations")]}

"""
OF_PARSEL = {"selectors", "attribute_queries", "loaders"}
OF_SCRAPY = {"link_extractors", "follow", "spider_middlewares", "early_repeats"}
CASES = {
    "as it comes": ("", OF_PARSEL | OF_SCRAPY),
    "turned off": ("Test.custom_settings['FLEET_SPEEDUPS'] = False", set()),
    "another parsel": ("versions._CHECKED['parsel'] = set()", OF_SCRAPY),
    "patched": (
        "patch(scrapy.Request, '_set_body'); patch(parsel.Selector, '__init__')",
        {"attribute_queries", "link_extractors", "early_repeats"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_which_speed_ups_are_on(start_fleet, case):
    line, expected = CASES[case]
    [item] = start_fleet(code=f"{SPIDER}    {line}\n").finish().items
    assert set(item["on"]) == expected


PATCHED_SPIDER = """
    import scrapy
    from scrapy.utils import request as fingerprinting

    class Test(scrapy.Spider):
        name = "test"

        def parse(self, response):
            if "Content-Type" in response.headers:
                yield {"asked": response.url.rpartition("/")[2]}
            for tab in range(3):
                yield response.follow("/tab", meta={"tab": tab})
            yield response.follow("/a?session=1")
            yield response.follow("/a?session=2")
            yield response.follow("/old")

    real = fingerprinting.fingerprint
"""
LOWER_CASE = "scrapy.http.Headers.normkey = lambda self, key: self._tobytes(key.lower())"
PATCHES = {
    "fingerprint": (
        "fingerprinting.fingerprint = lambda one: real(one) + b'.' * one.meta.get('tab', 0)",
        ["", "a?session=1", "a?session=2", "old", "tab", "tab", "tab"],
    ),
    "URL functions and headers": (
        "fingerprinting.canonicalize_url = lambda url, **_: url.partition('?session')[0]; "
        f"scrapy.http.request.safe_url_string = lambda url, _: url.replace('/old', '/new'); {LOWER_CASE}",
        ["", "a?session=1", "new", "tab"],
    ),
    "headers of the fast client": (
        f"Test.custom_settings = {{'FLEET_HTTP': 'fast'}}; {LOWER_CASE}",
        ["", "a?session=1", "a?session=2", "old", "tab"],
    ),
}


@pytest.mark.parametrize("case", PATCHES)
def test_a_patch_decides_which_pages_are_crawled(serve, start_fleet, case):
    async def handler(request):
        return html("page")

    line, expected = PATCHES[case]
    code = f"{PATCHED_SPIDER}    {line}\n"
    start = [serve(handler).url()]
    fleet = start_fleet(code=code, startUrls=start, settings={"CONCURRENT_REQUESTS": 1}).finish()
    assert sorted(item["asked"] for item in fleet.items) == expected
