"""Real runs of a shop whose last run meets a redesign, for the console's views of what a run has stored."""

from aiohttp import web

from .console import MARKUP
from .fleets import Fleet
from .sites import Site, html

PRODUCTS, GONE = 120, 7
SETTINGS = {
    "FLEET_ARCHIVE": True,
    "FLEET_ITEM_KEY": ["sku"],
    "FLEET_MAX_DROP": 0.2,
    "RETRY_TIMES": 0,
    "DOWNLOAD_DELAY": 0,
    "LOG_LEVEL": "DEBUG",
}
SPIDER = f"""
    import scrapy

    MARKUP = {MARKUP!r}
    NAMES = ["Teapot", "Crème brûlée dish", 'Pan, 12" wide', "Kettle", "Bread knife"]

    class Shop(scrapy.Spider):
        name = "test"

        def parse(self, response):
            yield from response.follow_all(css="a")
            if response.url.endswith("/broken"):
                self.logger.warning("odd page at redis://ann:hunter2@cache.test " + MARKUP)
                raise ValueError(MARKUP)
            for product in response.css("li"):
                number, price = int(product.attrib["id"]), product.css("b::text").get()
                item = {{"sku": f"A{{number:03}}", "name": NAMES[number % 5], "price": price and int(price)}}
                item |= {{"tags": ["kitchen", "sale"][: number % 3], "url": response.url}}
                odd = {{MARKUP: MARKUP + str(price), "link": "javascript:alert(1)", "proxy": "http://ann:hunter2@p.test"}}
                yield item | (odd if number == 1 else {{}})
"""


def crawl_price_list(folder, redis, store, name="prices", runs=2):
    """The last run lacks product 0, has one more, and finds no price on three of its four shelves."""
    is_redesigned = False

    async def shop(request):
        if request.path == "/":
            gone = [f"/gone/{number}%20%C3%A9" for number in range(GONE * is_redesigned)]
            return html("Shop", [*(f"/shelf/{number}" for number in range(4)), "/broken", "/logo", *gone])
        if request.path == "/logo":
            return web.Response(body=b"\x89PNG\0\0", content_type="image/png")
        if not request.path.startswith("/shelf/"):
            return (
                html("Odd", body=f"{MARKUP} Grüße") if request.path == "/broken" else web.Response(status=503)
            )
        shelf = int(request.path[-1])
        tag = "i" if is_redesigned and shelf else "b"
        numbers = [n for n in range(is_redesigned, PRODUCTS + is_redesigned) if n % 4 == shelf]
        page = html("Shelf", body="".join(f'\n  <li id="{n}"><{tag}>{n + 10}</{tag}></li>' for n in numbers))
        page.set_cookie("session", "hunter2hunter2")
        return page

    site = Site(shop)
    try:
        for number in range(1, runs + 1):
            is_redesigned = number == runs
            spec = {
                "crawl": name,
                "name": name,
                "run": number,
                "store": str(store),
                "startUrls": [site.url()],
            }
            crawl = Fleet(folder / f"{name}-{number}", redis.url, code=SPIDER, settings=SETTINGS, **spec)
            try:
                crawl.add_worker()
                crawl.finish()
            finally:
                crawl.close()
    finally:
        site.close()
