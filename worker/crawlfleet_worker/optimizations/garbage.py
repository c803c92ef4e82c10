"""Runs the cycle collector less often, and frees a page's parsed tree without it."""

import gc
import weakref

from scrapy.crawler import Crawler

from ..interface import FleetContext

# Python's default of 700 looks for cycles several times a page, mostly among pages that are still in use.
_YOUNG_OBJECTS = 20_000


def install(crawler: Crawler, fleet: FleetContext) -> None:
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)


def untie_selector(response: object) -> None:
    """A response and its selector refer to each other, so their tree would wait for the cycle collector."""
    if (selector := getattr(response, "_cached_selector", None)) is not None:
        selector.response = weakref.proxy(response)
