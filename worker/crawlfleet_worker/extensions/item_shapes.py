"""Gives each item its shape, from which the commit counts the run's field summary."""

from functools import lru_cache
from typing import Any

from scrapy.crawler import Crawler

from crawlfleet_frontier.messages import Item
from crawlfleet_frontier.scripts import unwrapped
from crawlfleet_handover.fields.shapes import shape_of

from ..interface import Feature, FleetContext, InFlight
from ..runtime.errors import publishable
from ..serialization.items import adapter_class
from ..serialization.redaction import redactor_of
from ..settings.gates import gates_of

_LONGEST_URL = 300


class ItemShapes(Feature):
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._required, self._declared = gates_of(self.settings).paths, lru_cache(256)(_declared_fields)
        self._redactor = redactor_of(crawler)  # A gate's message takes URLs to the status and webhook.

    def on_item(self, inflight: InFlight, item: Any, stored: Item) -> None:
        kind, shapes = item.__class__, inflight.page.shapes
        shape = shape_of(unwrapped(stored.json), kind.__name__, self._declared(kind), self._required)
        stored.shape = shapes.setdefault(shape, len(shapes))

    def on_page(self, inflight: InFlight) -> None:
        if (page := inflight.page).shapes:
            if inflight.request:
                page.url = publishable(self._redactor.begin().text(inflight.request.url))[:_LONGEST_URL]
            inflight.commit.size += sum(map(len, page.shapes))


def _declared_fields(kind: type) -> list[str]:
    if kind is dict:
        return []
    try:
        return list(map(str, adapter_class().get_field_names_from_class(kind) or ()))
    except TypeError:  # A project's own adapter may know its items, and not their classes.
        return []
