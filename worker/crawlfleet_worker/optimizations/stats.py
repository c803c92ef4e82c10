"""Counts a stat directly. Scrapy's collector raises and catches an exception at each attribute's look-up."""

from typing import Any

from scrapy.crawler import Crawler
from scrapy.statscollectors import MemoryStatsCollector

from ..interface import FleetContext
from .patching import is_untouched
from .versions import is_checked


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy") and type(crawler.stats) is MemoryStatsCollector and is_untouched(crawler.stats):
        count_directly(crawler.stats)


def count_directly(collector: Any) -> None:
    own, real = vars(collector), collector.inc_value
    # The look-up only adds a warning to each method, and the methods that are kept here have that warning.
    own |= {name: getattr(collector, name) for name in dir(type(collector)) if not name.startswith("_")}

    def inc_value(key: str, count: int = 1, start: int = 0, *spider: Any, **named: Any) -> None:
        if spider or named:
            real(key, count, start, *spider, **named)
        else:
            values = own["_stats"]
            values[key] = values.get(key, start) + count

    own["inc_value"] = inc_value
    stock: Any = type(collector)
    stock.__getattribute__ = object.__getattribute__
