"""Does not put together the "Crawled" and "Scraped" lines while no log handler takes DEBUG records."""

import logging
from typing import Any

from scrapy.crawler import Crawler

from ..interface import FleetContext
from .patching import is_untouched
from .versions import is_checked


def install(crawler: Crawler, fleet: FleetContext) -> None:
    formatter: Any = crawler.logformatter
    # Error trackers such as Sentry patch the logger, and not a handler.
    is_logging_patched = logging.Logger.callHandlers.__globals__ is not vars(logging)
    if is_checked("scrapy") and is_untouched(formatter) and not is_logging_patched:
        formatter.crawled = only_if_read(formatter.crawled, logging.getLogger("scrapy.core.engine"))
        formatter.scraped = only_if_read(formatter.scraped, logging.getLogger("scrapy.core.scraper"))


def only_if_read(real: Any, logger: logging.Logger) -> Any:
    def line(*arguments: Any, **keywords: Any) -> Any:
        return real(*arguments, **keywords) if _reads_debug(logger) else None

    return line


def _reads_debug(logger: logging.Logger | None) -> bool:
    """A handler may be added at any time."""
    while logger:
        if logger.filters:
            return True
        for handler in logger.handlers:
            if handler.level <= logging.DEBUG and type(handler) is not logging.NullHandler:
                return True
        logger = logger.parent
    return False
