"""One crawl by one Scrapy contender: `python -m benchmarks.contender NAME SPIDER URL REDIS_URL`."""

import gc
import sys
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request
from scrapy.crawler import CrawlerProcess

from crawlfleet_worker.optimizations import urls
from crawlfleet_worker.spiders.rules import Rules
from crawlfleet_worker.spiders.rules_spider import RulesSpider

from . import spiders

ARCHIVING = ", archiving"  # After a store, in a contender's name.
USUAL = {
    "CONCURRENT_REQUESTS": 32,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
    "LOG_LEVEL": "INFO",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "SCHEDULER_IDLE_BEFORE_CLOSE": 0,
    "EXTENSIONS": {spiders.Meter: 0},
}
OWN: dict[str, dict[str, Any]] = {
    "crawlfleet": {"ADDONS": {"crawlfleet_worker.Fleet": 0}},
    "scrapy-redis": {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    },
    "Scrapy": {},
}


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
    urls.wrap_url_functions()
    gc.freeze()
    gc.set_threshold(20_000)
    return {"CONCURRENT_ITEMS": 1, "SPIDER_MIDDLEWARES": {DropRepeats: 2000}}


def main(contender: str, spider: str, url: str, redis_url: str) -> None:
    name, _, variant = contender.partition(", ")  # "tuned", or a store.
    store = variant.removesuffix(ARCHIVING)
    extra = tune() if variant == "tuned" else {"FLEET_STORE": store, "FLEET_ARCHIVE": store != variant}
    process = CrawlerProcess(USUAL | OWN[name] | {"REDIS_URL": redis_url} | extra)
    if name == "crawlfleet" and spider == "Documentation":
        process.crawl(RulesSpider, name="documentation", rules=Rules(), start_urls=[url])
    else:
        process.crawl(getattr(spiders, spider), start_urls=[url])
    process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
