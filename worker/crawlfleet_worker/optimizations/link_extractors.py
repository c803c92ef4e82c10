"""Lets lxml pick out the elements that a `LinkExtractor` wants, where Scrapy asks about each in Python."""

from collections.abc import Callable, Iterable
from functools import cache, partial, wraps
from types import SimpleNamespace
from typing import Any

from lxml import etree
from scrapy.crawler import Crawler
from scrapy.linkextractors import lxmlhtml

from ..interface import FleetContext
from .patching import is_untouched, wrap
from .versions import is_checked


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy") and is_untouched(lxmlhtml.LxmlParserLinkExtractor):
        _wrap_once()


@cache
def _wrap_once() -> None:
    wrap(lxmlhtml.LxmlParserLinkExtractor, "_iter_links", by_tag)


def by_tag(real: Callable[[Any, Any], Iterable[Any]]) -> Callable[[Any, Any], Iterable[Any]]:
    @wraps(real)
    def iter_links(self: Any, document: Any) -> Iterable[Any]:
        scan = self.scan_tag
        tags = scan.args[0] if type(scan) is partial and scan.func is lxmlhtml._name_matches else ()
        if not (
            tags and etree.iselement(document) and all(type(one) is str and one.isalnum() for one in tags)
        ):
            return real(self, document)
        candidates = document.iter(*(f"{{*}}{tag}" for tag in tags))  # Scrapy judges their namespace.
        return real(self, SimpleNamespace(iter=lambda _: candidates))

    return iter_links
