"""One crawl by one Scrapy contender: `python -m benchmarks.contender CONTENDER_JSON SPIDER URL REDIS_URL`.

It imports crawlfleet only for those who use it, so that the others' memory is their own.
"""

import gc
import json
import sys
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler, CrawlerProcess
from scrapy.utils.misc import load_object

from .meter import Meter
from .workloads import CRAWL, Contender

SPIDERS = {
    "shop": "benchmarks.spiders.Shop",
    "project": "benchmarks.project.Project",
    "plain": "benchmarks.spiders.Plain",
    "ruled": "benchmarks.spiders.Ruled",
    "documentation": "benchmarks.spiders.Documentation",
}
USUAL = {
    "CONCURRENT_REQUESTS": 32,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
    "LOG_LEVEL": "INFO",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "SCHEDULER_IDLE_BEFORE_CLOSE": 0,
}
OWN: dict[str, dict[str, Any]] = {
    "crawlfleet": {"ADDONS": {"crawlfleet_worker.Fleet": 0}, "FLEET_CRAWL": CRAWL},
    "scrapy-redis": {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    },
    "scrapy": {},
}


class Metering:
    """An extension that measures from the spider's opening to its closing."""

    def __init__(self, crawler: Crawler) -> None:
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)
        if not crawler.settings["FLEET_CRAWL"]:  # crawlfleet stores its items itself.
            crawler.signals.connect(self._scraped, signals.item_scraped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _opened(self) -> None:
        self._meter = Meter()

    def _scraped(self, item: Any) -> None:
        self._meter.keep(item)

    def _closed(self) -> None:
        self._meter.stop()


class DropRepeats:
    """For the tuned peers: a spider middleware, next to the spider, with a set of the URLs seen."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    async def process_spider_output(self, response: Any, result: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for one in result:
            if isinstance(one, Request):
                if one.url in self._seen:
                    continue
                self._seen.add(one.url)
            yield one


def tune() -> dict[str, Any]:
    """Gives a peer crawlfleet's own short cuts, as far as settings and a few lines can."""
    from crawlfleet_worker.optimizations import urls

    urls.wrap_url_functions()
    gc.freeze()
    gc.set_threshold(20_000)
    return {"CONCURRENT_ITEMS": 1, "SPIDER_MIDDLEWARES": {DropRepeats: 2000}}


def built_in(spider: str) -> tuple[type[Spider], dict[str, Any]]:
    from crawlfleet_worker.spiders.rules import Extract, Field, Rules
    from crawlfleet_worker.spiders.rules_spider import RulesSpider

    from .shop import FIELDS

    product = Extract({name: Field(css=css) for name, css in FIELDS.items()})
    return RulesSpider, {"name": spider, "rules": Rules(extract=[product] if spider == "shop-rules" else [])}


def main(contender: Contender, spider: str, url: str, redis_url: str) -> None:
    settings = USUAL | OWN[contender.program] | {"REDIS_URL": redis_url, "EXTENSIONS": {Metering: 0}}
    process = CrawlerProcess({**settings, **(tune() if contender.is_tuned else {}), **contender.settings})
    is_built_in = contender.program == "crawlfleet" and spider in ("shop-rules", "documentation")
    spider_class, arguments = built_in(spider) if is_built_in else (load_object(SPIDERS[spider]), {})
    process.crawl(spider_class, start_urls=[url], **arguments)
    process.start()


if __name__ == "__main__":
    main(Contender(**json.loads(sys.argv[1])), *sys.argv[2:])
