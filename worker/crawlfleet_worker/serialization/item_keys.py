"""The key by which `FLEET_ITEM_KEY` tells that an item repeats another."""

from typing import Any

from msgspec import Raw
from scrapy.settings import BaseSettings

from crawlfleet_frontier.scripts import binary

from .fingerprints import digest
from .items import adapter_class, adapter_of, to_json


def key_fields(settings: BaseSettings) -> list[str]:
    return sorted({str(name).strip() for name in settings.getlist("FLEET_ITEM_KEY")} - {""})


def key_of(item: Any, fields: list[str], scope: str = "") -> Raw | None:
    """None for an item that lacks one of the fields: nothing shows it to be a repeat."""
    if not fields or not adapter_class().is_item(item):
        return None
    adapter = adapter_of(item)
    values = {name: adapter.get(name) for name in fields}
    if any(value is None for value in values.values()):
        return None
    return binary(digest(scope.encode() + to_json(values)))
