"""Parses a page once for `ItemLoader(response=response)` and `response.css`, where Scrapy parses it twice.

Each must have a tree of its own, because a spider can change one, as with `Selector.drop`. But `add_css` and
`add_xpath` give out only text. While nothing else has touched a loader's selector, the response can take its
tree, and the loader parses the page again if it ever needs to.
"""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, TextResponse
from scrapy.selector import Selector

from ..interface import FleetContext
from .patching import is_stock, is_untouched
from .versions import is_checked

# The newest loader's selector, by the ID of its response.
_newest: dict[int, Selector] = {}


def install(crawler: Crawler, fleet: FleetContext) -> None:
    # Loaders import pydantic, which a project that has none can do without.
    if "scrapy.loader" not in sys.modules or not all(map(is_checked, ("scrapy", "parsel", "itemloaders"))):
        return
    from scrapy.loader import ItemLoader

    methods = ItemLoader.__init__, ItemLoader._get_cssvalues, ItemLoader._get_xpathvalues
    if is_untouched(Selector, HtmlResponse) and all(map(is_stock, methods)):
        _wrap_once()


@cache
def _wrap_once() -> None:
    for owner, name, replacement in replacements():
        setattr(owner, name, replacement)


def replacements() -> list[tuple[type, str, object]]:
    from itemloaders import ItemLoader as base
    from scrapy.loader import ItemLoader

    return [
        (ItemLoader, "__init__", _offering_tree(ItemLoader.__init__)),
        (base, "_get_cssvalues", _reading_text(base._get_cssvalues)),
        (base, "_get_xpathvalues", _reading_text(base._get_xpathvalues)),
        (ItemLoader, "selector", property(_selector_of, _set_selector, _delete_selector)),
        (TextResponse, "selector", property(_taking_tree(vars(TextResponse)["selector"].fget))),
    ]


class _Untouched(Selector):
    """A selector that turns into a plain one as soon as anything reads or changes it."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        return getattr(_touch(self), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_touch(self), name, value)


def _touch(selector: Any) -> Any:
    if type(selector) is _Untouched:
        object.__setattr__(selector, "__class__", Selector)
        if selector.root is None:
            selector.root = Selector(selector.response).root
    return selector


def _selector_of(loader: Any) -> Any:
    if "selector" not in vars(loader):
        raise AttributeError(f"{type(loader).__name__!r} object has no attribute 'selector'")
    return _touch(vars(loader)["selector"])


def _set_selector(loader: Any, selector: Any) -> None:
    vars(loader)["selector"] = selector


def _delete_selector(loader: Any) -> None:
    if "selector" not in vars(loader):
        raise AttributeError("selector")
    del vars(loader)["selector"]


def _offering_tree(real: Callable[..., None]) -> Callable[..., None]:
    @wraps(real)
    def __init__(self: Any, item: Any = None, selector: Any = None, *rest: Any, **context: Any) -> None:
        real(self, item, selector, *rest, **context)
        if selector is None and self.default_selector_class is Selector is type(self.selector):
            response = self.context.get("response")
            if type(response) is HtmlResponse and response._cached_selector is None:
                _newest.clear()
                _newest[id(response)] = self.selector
                self.selector.__class__ = _Untouched

    return __init__


def _reading_text(real: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
    @wraps(real)
    def get_values(self: Any, *arguments: Any, **keywords: Any) -> list[Any]:
        was_untouched = type(selector := vars(self).get("selector")) is _Untouched
        values = real(self, *arguments, **keywords)
        if was_untouched:
            selector.__class__ = _Untouched
        return values

    return get_values


def _taking_tree(real: Callable[[TextResponse], Selector]) -> Callable[[TextResponse], Selector]:
    @wraps(real)
    def selector(self: TextResponse) -> Selector:
        if self._cached_selector is None and type(giver := _newest.pop(id(self), None)) is _Untouched:
            taker = self._cached_selector = Selector(root=_touch(giver).root, type="html")
            taker.response, taker._text = self, giver._text
            giver.root, giver.__class__ = None, _Untouched
        return real(self)

    return selector
