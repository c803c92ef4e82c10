"""Stops Scrapy from listing each live request, response, selector and item for its consoles."""

from typing import Any

from scrapy.crawler import Crawler
from scrapy.utils import trackref

from ..interface import FleetContext

_READERS = ("TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED", "MEMDEBUG_ENABLED")


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if not any(map(crawler.settings.getbool, _READERS)):
        tracked: Any = trackref.object_ref
        tracked.__new__ = staticmethod(lambda cls, *_, **__: object.__new__(cls))
