"""The speed-ups of a callback are on in a worker, and give way to a setting, a patch or another version."""

import pytest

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
