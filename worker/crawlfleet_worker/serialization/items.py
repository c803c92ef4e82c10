"""Items as the JSON that the item log holds."""

import json
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from itemadapter import ItemAdapter


class _Encoder(json.JSONEncoder):
    """Scrapy takes items that its JSON feed cannot write, so the log must too."""

    def default(self, o: Any) -> Any:
        if isinstance(o, bytes):
            return o.decode(errors="backslashreplace")
        try:
            return _scrapys_encoder().default(o)
        except TypeError:
            return str(o)


_encoder = _Encoder(ensure_ascii=False, separators=(",", ":"))


# Both of these import pydantic, which takes 8 MB. A crawl whose items are plain dicts needs neither.


@cache
def _scrapys_encoder() -> json.JSONEncoder:
    from scrapy.utils.serialize import ScrapyJSONEncoder

    return ScrapyJSONEncoder()


@cache
def adapter_class() -> "type[ItemAdapter]":
    from itemadapter import ItemAdapter

    return ItemAdapter


def adapter_of(item: Any) -> "ItemAdapter":
    return adapter_class()(item)


def to_json(item: Any) -> bytes:
    """What Scrapy's JSON Lines feed would write, the fields' serializers included."""
    fields = serialized_fields(item)
    try:
        text = _encoder.encode(fields)
    except (TypeError, ValueError, RecursionError):
        text = _encoder.encode(_fitted(fields, frozenset({id(item)})))
    return text.encode(errors="backslashreplace")


def serialized_fields(item: Any) -> dict[Any, Any]:
    if type(item) is dict:
        return item
    adapter = adapter_of(item)
    return {
        name: serializer(value) if (serializer := adapter.get_field_meta(name).get("serializer")) else value
        for name, value in adapter.items()
    }


def _fitted(container: Any, outer: frozenset[int]) -> Any:
    """With text for each key that JSON cannot have, and "..." where a container holds itself."""

    def fit(value: Any) -> Any:
        if not (isinstance(value, list | tuple | set) or adapter_class().is_item(value)):
            return value
        return "..." if id(value) in outer else _fitted(value, outer | {id(value)})

    if isinstance(container, list | tuple | set):
        return list(map(fit, container))
    return {_key(name): fit(value) for name, value in adapter_of(container).items()}


def _key(name: Any) -> Any:
    return name if name is None or isinstance(name, str | int | float) else str(_encoder.default(name))


def escaped(value: Any, encoding: str = "utf-8") -> Any:
    """A JSON value, with a backslash escape for each character that the encoding lacks."""
    if isinstance(value, str):
        return value.encode(encoding, "backslashreplace").decode(encoding)
    if isinstance(value, list):
        return [escaped(entry, encoding) for entry in value]
    if isinstance(value, dict):
        return {
            escaped(name.replace("\0", r"\x00"), encoding): escaped(entry, encoding)  # BSON has no NUL there.
            for name, entry in value.items()
        }
    return value
