"""Quick forms of the `Headers` methods that run dozens of times for each page."""

from functools import cache
from typing import Any

from scrapy.crawler import Crawler
from scrapy.http import Headers

from ..interface import FleetContext
from .patching import is_untouched
from .versions import is_checked

_MOST_NAMES = 2000
_keys: dict[str | bytes, bytes] = {}


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy"):
        _stand_in_for_methods()


@cache
def _stand_in_for_methods() -> None:
    if is_untouched(Headers):
        speed_up(Headers)


def speed_up(stock: Any) -> None:
    """A subclass may normalise in its own way, so it keeps Scrapy's methods."""
    real_key, real_value, real_update = stock.normkey, stock.normvalue, stock.update
    real_get, real_items = stock.get, stock.items

    def normkey(self: Any, key: Any) -> Any:
        if type(self) is not stock or self.encoding != "utf-8" or type(key) not in (str, bytes):
            return real_key(self, key)
        if (found := _keys.get(key)) is None:
            if len(_keys) >= _MOST_NAMES:
                _keys.clear()
            found = _keys[key] = real_key(self, key)
        return found

    def normvalue(self: Any, value: Any) -> Any:
        if type(self) is stock:
            if type(value) is bytes:
                return [value]
            if type(value) is str:
                return [value.encode(self.encoding)]
        return real_value(self, value)

    def update(self: Any, seq: Any) -> Any:
        if type(self) is stock and type(seq) is stock:
            copied = {}
            for key, values in dict.items(seq):
                if not (len(values) == 1 and type(values[0]) is bytes and key.istitle()):
                    break
                copied[key] = values.copy()
            else:
                return dict.update(self, copied)
        return real_update(self, seq)

    def get(self: Any, key: Any, def_val: Any = None) -> Any:
        if def_val is not None or type(self) is not stock:
            return real_get(self, key, def_val)
        values = dict.get(self, normkey(self, key))
        return values[-1] if values else None

    def items(self: Any) -> Any:
        if type(self) is stock and (keys := list(self)) == list(map(_keys.get, keys)):
            return (pair for pair in dict.items(self))
        return real_items(self)

    stock.normkey, stock.normvalue, stock.update, stock.get, stock.items = (
        normkey,
        normvalue,
        update,
        get,
        items,
    )
