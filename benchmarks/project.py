"""The shop's spider as a grown project has it: with two middlewares, an ItemLoader and a pipeline."""

import re
from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from itertools import cycle
from typing import Any

from itemadapter import ItemAdapter
from itemloaders.processors import Join, MapCompose, TakeFirst
from scrapy import Field, Item, Request, Spider
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import Response
from scrapy.loader import ItemLoader
from w3lib.html import remove_tags


class Product(Item):
    url = Field()
    name = Field()
    price = Field()
    sku = Field()
    description = Field()
    cents = Field()


class ProductLoader(ItemLoader):
    default_item_class = Product
    default_input_processor = MapCompose(str.strip)
    default_output_processor = TakeFirst()
    description_in = MapCompose(remove_tags, str.strip)
    description_out = Join()


class SkipAccountPages:
    """A spider middleware. It reads every link, and notes in those that it keeps where they were found."""

    _UNWANTED = re.compile(r"/(cart|login|logout|wishlist)\b")

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        async for one in result:
            if isinstance(one, Request):
                if self._UNWANTED.search(one.url):
                    continue
                one.meta["found_on"] = response.url
            yield one


class RotateAgents:
    """A downloader middleware. It changes the User-Agent of each request, and checks each page for a ban."""

    def __init__(self) -> None:
        self._agents = cycle(
            f"Mozilla/5.0 (X11; Linux x86_64) Firefox/{major}.0" for major in range(130, 140)
        )

    def process_request(self, request: Request) -> None:
        request.headers["User-Agent"] = next(self._agents)

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status == 403 or b"g-recaptcha" in response.body:
            raise IgnoreRequest(f"banned at {request.url}")
        return response


class CheckProducts:
    """A pipeline. It drops a product with a field missing, and turns the price into a number."""

    def process_item(self, item: Any) -> Any:
        product = ItemAdapter(item)
        if missing := [name for name in ("name", "price", "sku") if not product.get(name)]:
            raise DropItem(f"no {missing[0]}")
        product["cents"] = int(Decimal(product["price"]) * 100)
        return item


class Project(Spider):
    name = "project"
    custom_settings = {
        "SPIDER_MIDDLEWARES": {SkipAccountPages: 543},
        "DOWNLOADER_MIDDLEWARES": {RotateAgents: 543},
        "ITEM_PIPELINES": {CheckProducts: 300},
    }

    def parse(self, response: Response) -> Iterator[Any]:
        loader = ProductLoader(response=response)
        loader.add_value("url", response.url)
        loader.add_css("name", "h1.name::text")
        loader.add_css("price", "span.price::text")
        loader.add_css("sku", "#sku::text")
        loader.add_css("description", "div.desc p")
        yield loader.load_item()
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, self.parse)
