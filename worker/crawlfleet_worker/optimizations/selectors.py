"""Makes the results of a query, and reads their text, without the work that a whole document needs.

The results are real selectors in a real list. They are filled in directly, because `Selector.__init__`
spends most of its time in finding out that it was given a node, and not a text to parse.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import parsel.selector
from lxml import etree
from scrapy.crawler import Crawler
from scrapy.selector import Selector

from ..interface import FleetContext
from .patching import is_untouched, wrap
from .versions import is_checked

_parsel: Any = parsel.selector


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy") and is_checked("parsel") and is_untouched(Selector):
        _wrap_once()


@cache
def _wrap_once() -> None:
    wrap(parsel.Selector, "xpath", quick_xpath)
    wrap(parsel.Selector, "get", quick_get)


def quick_xpath(real: Callable[..., Any]) -> Callable[..., Any]:
    constructors = Selector.__init__, parsel.Selector.__init__

    @wraps(real)
    def xpath(self: Any, query: str, namespaces: Any = None, **variables: Any) -> Any:
        if (
            type(self) is not Selector
            or namespaces is not None
            or self.type not in ("html", "xml")
            or not etree.iselement(self.root)
            or (Selector.__init__, parsel.Selector.__init__) != constructors  # Patched since the start.
        ):
            return real(self, query, namespaces, **variables)
        try:
            evaluate = _parsel._get_xpath_evaluator(query, self.namespaces, self._lxml_smart_strings)
            found = evaluate(self.root, **variables)
        except etree.XPathError as error:
            raise ValueError(f"XPath error: {error} in {query}")  # noqa: B904 (as parsel raises it)
        return _selectors(self, query, found if isinstance(found, list) else [found])

    return xpath


def _selectors(parent: Any, query: str, nodes: list[Any]) -> Any:
    results, kind, new = parent.selectorlist_cls(), parent.type, Selector.__new__
    namespaces = {**parent._default_namespaces, **parent.namespaces}
    for node in nodes:
        one: Any = new(Selector)
        one.root, one.type, one._expr = node, kind, query
        one.namespaces = namespaces.copy()
        one.response = one._text = None
        one._huge_tree = True
        results.append(one)
    return results


def quick_get(real: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """parsel finds out that a result is text by failing to serialise it."""

    @wraps(real)
    def get(self: Any) -> Any:
        return root if type(root := self.root) is str else real(self)

    return get
