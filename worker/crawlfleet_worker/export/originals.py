"""Items as the spider made them, for the feeds that can tell them from their JSON."""

import json
from contextlib import suppress
from typing import Any

from scrapy import Spider

from crawlfleet_frontier.items import StoredItem
from crawlfleet_frontier.messages import Item
from crawlfleet_frontier.scripts import binary

from ..interface import FleetContext, InFlight
from ..runtime.errors import describe
from ..serialization.items import adapter_of, serialized_fields, to_json
from ..serialization.pickling import Pickler

_SCALARS = frozenset({str, int, float, bool, type(None)})
_AS_DICT = "as a dict, which no item_classes matches"


class OriginalItems:
    def __init__(self, spider: Spider, fleet: FleetContext) -> None:
        self._pickler, self._fleet = Pickler(spider), fleet

    def keep(self, inflight: InFlight, item: Any, stored: Item) -> None:
        with suppress(RecursionError):  # It holds itself.
            if _survives_json(item):
                return
        try:
            pickled = self._pickler.dumps_checked(item)
        except Exception as error:
            pickled, how = self._closest_to(item)
            self._warn(f"An item of class {type(item).__name__} cannot be pickled ({describe(error)})", how)
        if pickled:
            stored.original = binary(pickled)

    def restore(self, stored: StoredItem) -> Any:
        if stored.original:
            try:
                return self._pickler.loads(stored.original)
            except Exception as error:  # Its class may exist only on the worker that made it.
                self._warn(f"An item cannot be unpickled ({describe(error)})", _AS_DICT)
        return json.loads(stored.json)

    def _closest_to(self, item: Any) -> tuple[bytes, str]:
        """Keeps the item's class if that can be done, and every field that pickles."""
        with suppress(Exception):
            adapter = adapter_of(item)
            fields = {name: self._portable(value) for name, value in adapter.items()}
            replaced = (name for name, value in adapter.items() if fields[name] is not value)
            if not any(adapter.get_field_meta(name).get("serializer") for name in replaced):
                copy = fields if type(item) is dict else type(item)(**fields)
                return self._pickler.dumps_checked(copy), "with each such field as it is in JSON"
        with suppress(Exception):
            fields = {name: self._portable(value) for name, value in serialized_fields(item).items()}
            return self._pickler.dumps_checked(fields), _AS_DICT
        return b"", _AS_DICT

    def _portable(self, value: Any) -> Any:
        with suppress(Exception):
            self._pickler.dumps_checked(value)
            return value
        return json.loads(to_json({"": value}))[""]

    def _warn(self, problem: str, how: str) -> None:
        self._fleet.warn(f"original item {how}", f"{problem}. Feeds get it, and others like it, {how}.")


def _survives_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _survives_json(entry) for key, entry in value.items())
    if type(value) is list:
        return all(map(_survives_json, value))
    return type(value) in _SCALARS
