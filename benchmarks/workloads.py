"""What `make bench` compares. A workload is one spider on one site, and a contender is what crawls it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

CRAWL = "bench"  # The name under which crawlfleet keeps a crawl.


@dataclass(frozen=True)
class Contender:
    title: str
    program: Literal["crawlfleet", "scrapy-redis", "scrapy", "crawlee", "bare"]
    settings: Mapping[str, Any] = field(default_factory=dict)
    is_tuned: bool = False


CONTENDERS = {
    "crawlfleet": Contender("crawlfleet", "crawlfleet"),
    "fast": Contender("crawlfleet, fast client", "crawlfleet", {"FLEET_HTTP": "fast"}),
    "scrapy-redis": Contender("scrapy-redis", "scrapy-redis"),
    "scrapy": Contender("Scrapy", "scrapy"),
    "tuned-scrapy-redis": Contender("scrapy-redis, tuned", "scrapy-redis", is_tuned=True),
    "tuned-scrapy": Contender("Scrapy, tuned", "scrapy", is_tuned=True),
    "crawlee": Contender("Crawlee", "crawlee"),
    "bare": Contender("A bare loop", "bare"),
}


@dataclass(frozen=True)
class Workload:
    title: str
    site: str
    spider: str
    pages: int
    repetitions: int = 1
    contenders: tuple[str, ...] = ("crawlfleet", "scrapy-redis", "scrapy")
    redis_distance: float = 0


_WITH_PLAIN = ("crawlfleet", "scrapy")
_ALL = ("crawlfleet", "fast", "scrapy-redis", "scrapy", "tuned-scrapy-redis", "tuned-scrapy", "crawlee")

WORKLOADS = {
    "shop": Workload("The shop", "shop", "shop", 1000, 5, ("crawlfleet", "fast", "scrapy-redis", "scrapy")),
    "reconnect": Workload(
        "The shop, a connection a page", "closing-shop", "shop", 600, 5, ("crawlfleet", "fast", "scrapy")
    ),
    "project": Workload("The shop, own components", "shop", "project", 600, 5, _WITH_PLAIN),
    "built-in": Workload(
        "The shop, built-in spider", "shop", "shop-rules", 2000, 5, ("crawlfleet", "fast", "bare")
    ),
    "links": Workload("1 KB pages", "links", "plain", 2000, 5, _ALL),
    "tenfold": Workload("1 KB pages, ten times as many", "links", "plain", 20_000, 3, ("crawlfleet",)),
    "far": Workload(
        "1 KB pages, Redis 1 ms away", "links", "plain", 400, 1, ("crawlfleet", "scrapy-redis"), 0.001
    ),
    "crawlspider": Workload("1 KB pages, CrawlSpider", "links", "ruled", 800),
    "unique": Workload("1 KB pages, no repeated links", "unique", "plain", 800),
    "hosts": Workload("1 KB pages, 1,000 hosts", "hosts", "plain", 1000),
    "large": Workload("50 KB pages", "large", "plain", 500),
    # The site has more pages than this. How many depends on the package's release.
    "documentation": Workload(
        "The Python documentation", "documentation", "documentation", 500, 1, _WITH_PLAIN
    ),
}
