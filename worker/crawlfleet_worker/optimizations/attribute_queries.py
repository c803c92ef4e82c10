"""Answers a query such as `#sku` or `.price` from the document's attributes.

For `*[@id = 'sku']`, libxml2 runs the test on every element. For `*/@id[. = 'sku']` it runs it only on the
attributes of that name, and their owners are the same elements.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import parsel.selector
from lxml import etree
from scrapy.crawler import Crawler

from ..interface import FleetContext
from .patching import is_stock, wrap
from .versions import is_checked

Evaluator = Callable[..., Any]
Compiler = Callable[[str, dict[str, str], bool], Evaluator]

# lxml takes quadratic time to make a variable of a list of elements.
_MOST_OWNERS = 200
_AXES = {"descendant-or-self::": "descendant-or-self::", "//": "/descendant::", ".//": "descendant::"}
_TEXT = r"""(?:'[\w -]+'|"[\w -]+")"""
_TESTS = (  # Each is false of an element that lacks the attribute.
    rf"@[a-z][a-z-]* ?= ?{_TEXT}",
    rf"contains\(@[a-z][a-z-]*, ?{_TEXT}\)",
    rf"@class and contains\(@class, {_TEXT}\)"
    rf" and contains\(concat\(' ', normalize-space\(@class\), ' '\), {_TEXT}\)",
)
_QUERY = re.compile(rf"({'|'.join(map(re.escape, _AXES))})\*\[({'|'.join(_TESTS)})\](/.*)?")
_ATTRIBUTE = re.compile(r"@[a-z-]+")


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("parsel") and is_stock(parsel.selector._get_xpath_evaluator):
        _wrap_once()


@cache
def _wrap_once() -> None:
    wrap(parsel.selector, "_get_xpath_evaluator", by_attribute)


def by_attribute(real: Compiler) -> Compiler:
    def evaluator_of(query: str, namespaces: dict[str, str], smart_strings: bool) -> Evaluator:
        whole = real(query, namespaces, smart_strings)
        if type(query) is not str or not (parts := _split(query)):
            return whole
        find_attributes, rest = parts

        def evaluate(root: Any, /, **variables: Any) -> Any:
            # Two queries cost more than one in a small part of a page.
            if variables or not etree.iselement(root) or root.getparent() is not None:
                return whole(root, **variables)
            if len(attributes := find_attributes(root)) > _MOST_OWNERS:
                return whole(root)
            owners = [one.getparent() for one in attributes]
            return real(f"$owners{rest}", namespaces, smart_strings)(root, owners=owners) if rest else owners

        return evaluate

    return evaluator_of


@lru_cache(1024)
def _split(query: str) -> tuple[Evaluator, str] | None:
    """The query for the attributes that the first step tests, and the steps after it."""
    if "$" in query or not (match := _QUERY.fullmatch(query)):
        return None
    axis, test, rest = match.groups("")
    name, own_test = _ATTRIBUTE.findall(test)[0], _ATTRIBUTE.sub(".", test.removeprefix("@class and "))
    return etree.XPath(f"({_AXES[axis]}*/{name}[{own_test}])[position() <= {_MOST_OWNERS + 1}]"), rest
