"""Remembers which callbacks are generators that return a value, of which Scrapy warns.

Scrapy's own cache forgets a method when its request is done, and then reads and parses its source again.
"""

from functools import cache
from types import CodeType
from typing import Any

from scrapy.crawler import Crawler
from scrapy.utils import misc

from ..interface import FleetContext
from .patching import wrap


def install(crawler: Crawler, fleet: FleetContext) -> None:
    _stand_in_for_check()


@cache
def _stand_in_for_check() -> None:
    wrap(misc, "is_generator_with_return_value", by_code)


def by_code(real: Any) -> Any:
    known: dict[CodeType, bool] = {}

    def returns_value(callback: Any) -> Any:
        code = getattr(callback, "__code__", None)
        if code is None or hasattr(callback, "__wrapped__"):  # Scrapy would read the wrapped one's source.
            return real(callback)
        if (found := known.get(code)) is None:
            found = known[code] = real(callback)
        return found

    return returns_value
