"""The spiders that every Scrapy contender runs unchanged."""

from collections.abc import Iterator
from typing import Any

from scrapy import Spider
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Shop(Spider):
    name = "shop"

    def parse(self, response: Response) -> Iterator[Any]:
        yield {
            "url": response.url,
            "name": response.css("h1.name::text").get(),
            "price": response.css("span.price::text").get(),
            "sku": response.css("#sku::text").get(),
            "description": response.css("div.desc p::text").get(),
        }
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, self.parse)


class Plain(Spider):
    name = "plain"

    def parse(self, response: Response) -> Iterator[Any]:
        yield {"url": response.url, "title": response.css("title::text").get()}
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, self.parse)


class Ruled(CrawlSpider):
    name = "ruled"
    rules = [Rule(LinkExtractor(), "parse_page", follow=True)]

    def parse_start_url(self, response: Response, **kwargs: Any) -> Any:
        return self.parse_page(response)

    def parse_page(self, response: Response) -> Iterator[Any]:
        yield {"url": response.url, "title": response.css("title::text").get()}


class Documentation(CrawlSpider):
    """Gives the items of the built-in spider."""

    name = "documentation"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(), "parse_page", follow=True)]

    def parse_page(self, response: Response) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            yield {"url": response.url, "status": response.status, "title": response.css("title::text").get()}
