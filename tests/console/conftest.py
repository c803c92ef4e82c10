from types import SimpleNamespace

import pytest
from aiohttp import web

from kit.console import MARKUP, Console, Visitor, launched_browser
from kit.fleets import Fleet
from kit.redis_server import RedisServer
from kit.sites import Site, html

SPIDER = f"""
    import scrapy

    MARKUP = {MARKUP!r}

    class Shop(scrapy.Spider):
        name = "test"

        def parse(self, response):
            yield from response.follow_all(css="a")
            if response.url.endswith("/broken"):
                self.logger.warning("odd page " + MARKUP)
                raise ValueError(MARKUP)
            if "/product/" in response.url:
                number = int(response.url.rpartition("/")[2])
                item = {{"url": response.url, "name": f"Product {{number}}", "price": number * 10}}
                yield item | ({{MARKUP: MARKUP, "link": "javascript:alert(1)"}} if number == 0 else {{}})
"""


async def shop(request):
    if request.path == "/":
        return html("Shop", [*(f"/product/{number}" for number in range(12)), "/broken", "/gone"])
    return web.Response(status=404) if request.path == "/gone" else html(request.path)


@pytest.fixture(scope="module")
def browser():
    with launched_browser() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """`visit(url)` gives a Playwright page. When the test ends, each page is checked as it then is."""
    yield (visitor := Visitor(browser))
    visitor.finish()


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """A Redis and a store with their console, for tests that leave all three running.

    They have the crawl `shop`, whose one run has ended with 12 items, an exception and a failure, all with
    markup in them. A test may add crawls under names of its own.
    """
    folder = tmp_path_factory.mktemp("console")
    redis, site, store = RedisServer(folder / "redis"), Site(shop), folder / "store"
    crawl = Fleet(
        folder / "shop",
        redis.url,
        crawl="shop",
        name="shop",
        code=SPIDER,
        startUrls=[site.url()],
        store=str(store),
    )
    try:
        crawl.add_worker()
        crawl.finish()
        console = Console("--redis-url", redis.url, "--store", store)
        yield SimpleNamespace(redis=redis, store=store, site=site, console=console, url=console.url)
        console.close()
    finally:
        crawl.close()
        site.close()
        redis.kill()


@pytest.fixture
def start_console(cleanup):
    def start(*options, **choices):
        cleanup((console := Console(*options, **choices)).close)
        return console

    return start
