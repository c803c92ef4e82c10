"""An item's shape: its class, and for each field its types and whether it is filled.

A **group** of fields is either those at the top of an item, `*`, or all those within one of them, `specs.*`.
Each group has a limit of its own, so that names that are data crowd out no other field.
"""

import json
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

import msgspec

TOP, REQUIRED = "*", "required"  # Groups. A required field is counted however many others there are.
MOST_IN_GROUP, LONGEST_PATH = 200, 200
_MOST_AT_TOP = 2000  # Of one item.

# A field's marks are the sum of FILLED and the bits of its types.
FILLED = 1
TYPES = {"string": 2, "number": 4, "boolean": 8, "array": 16, "object": 32, "null": 64}
_STRING, _NUMBER, _BOOLEAN, _ARRAY, _OBJECT, _NULL = TYPES.values()


class Shape(NamedTuple):
    item_class: str
    groups: list[tuple[str, list[tuple[str, int]]]]  # Each has paths with their marks. `TOP` is the first.
    crowded: list[str]


def loaded(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:  # Scrapy's JSON may hold NaN, or half of a surrogate pair.
        return json.loads(text)


def shape_of(
    text: bytes, item_class: str, declared: Iterable[str] = (), required: Collection[str] = ()
) -> str:
    """A `Shape` as JSON, from an item's JSON. `declared` has the fields that its class says it may have."""
    groups: dict[str, dict[str, int]] = {TOP: dict.fromkeys(declared, 0)}
    top, crowded = groups[TOP], set[str]()
    try:
        for name, value in loaded(text).items():
            if type(value) is str:  # The usual case, with no call.
                top[name] = _STRING | FILLED if value and not value.isspace() else _STRING
                continue
            top[name] = _marks(value, name, within := dict[str, int]())
            if within:
                groups[f"{name}.*"] = within
    except RecursionError:
        crowded.add(TOP)
    if len(groups) > 1 and "." in "".join(top):
        _merge_namesakes(groups)
    if required:
        groups[REQUIRED] = {
            path: one.pop(path) for one in groups.values() for path in required if path in one
        }
    listed = [(group, _within_limits(group, fields, crowded)) for group, fields in groups.items()]
    if len(listed) > _MOST_AT_TOP:
        listed = [*listed[:_MOST_AT_TOP], listed[-1]]  # The last may be `REQUIRED`.
    shape = (item_class[:LONGEST_PATH], listed, sorted(crowded))
    try:
        return msgspec.json.encode(shape).decode()
    except UnicodeEncodeError:  # A name holds half of a surrogate pair.
        return json.dumps(shape, ensure_ascii=False).encode(errors="replace").decode()


def _marks(value: Any, path: str, within: dict[str, int]) -> int:
    """Adds the fields within the value to `within`. The entries of a list have the list's own path."""
    kind, filled = type(value), 0
    if kind is str:
        return _STRING | FILLED if value and not value.isspace() else _STRING
    if kind is dict:
        for name, part in value.items():
            inner = f"{path}.{name}"[: LONGEST_PATH + 1]
            marks = _marks(part, inner, within)
            within[inner], filled = within.get(inner, 0) | marks, filled | marks
        return _OBJECT | filled & FILLED
    if kind is list:
        for part in value:
            filled |= _marks(part, path, within)
        return _ARRAY | filled & FILLED
    if value is None:
        return _NULL
    return _BOOLEAN | FILLED if kind is bool else _NUMBER | (value == value)  # NaN fills nothing.


def _merge_namesakes(groups: dict[str, dict[str, int]]) -> None:
    """A field named "a.b" has the path of a "b" within an "a", and an item must count once for it."""
    holders: dict[str, dict[str, int]] = {}
    for fields in groups.values():
        for path in list(fields):
            if (holder := holders.setdefault(path, fields)) is not fields:
                holder[path] |= fields.pop(path)


def _within_limits(group: str, fields: dict[str, int], crowded: set[str]) -> list[tuple[str, int]]:
    if group == REQUIRED or (
        len(fields) <= MOST_IN_GROUP and max(map(len, fields), default=0) <= LONGEST_PATH
    ):
        return list(fields.items())
    crowded.add(group)
    short = (one for one in fields.items() if len(one[0]) <= LONGEST_PATH)
    return list(islice(short, _MOST_AT_TOP)) if group == TOP else []
