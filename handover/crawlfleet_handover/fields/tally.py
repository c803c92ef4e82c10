"""Adds up the shapes of items, into a field summary."""

from collections import Counter
from collections.abc import Collection, Iterable

import msgspec

from crawlfleet_frontier import field_counts
from crawlfleet_frontier.field_counts import ClassCounts, FieldCounts
from crawlfleet_frontier.run import Run
from crawlfleet_store.fields import Field, FieldSummary, ItemClass

from .shapes import FILLED, MOST_IN_GROUP, REQUIRED, TOP, TYPES, Shape, shape_of

UNKNOWN_CLASS, OTHER_CLASSES = "", "(others)"
_MOST_CLASSES, _MOST_NESTED, _MOST_URLS = 20, 2000, 3
_MOST_WAITING = 100


def read(run: Run) -> FieldSummary:
    """What the run's commits have counted in Redis."""
    return _summary(*field_counts.read(run))


class Tally:
    """For items that pass through no Redis. It counts as lua/features/fields.lua does.

    `required` is `Gates.paths`.
    """

    def __init__(self, required: Collection[str] = ()) -> None:
        self._required, self._classes, self._nested = required, dict[str, ClassCounts](), 0
        self._sizes = Counter[tuple[str, str]]()
        self._waiting, self._urls = Counter[str](), dict[str, list[str]]()

    def add(
        self, text: bytes, item_class: str = UNKNOWN_CLASS, url: str = "", declared: Iterable[str] = ()
    ) -> None:
        """`text` is an item's JSON, and `url` that of its page."""
        self._waiting[shape := shape_of(text, item_class, declared, self._required)] += 1
        _extend(self._urls.setdefault(shape, []), [url] if url else [])
        if len(self._waiting) >= _MOST_WAITING:
            self._count_waiting()

    def summary(self) -> FieldSummary:
        self._count_waiting()
        return _summary(self._classes, 0)

    def _count_waiting(self) -> None:
        for shape, items in self._waiting.items():
            self._count(msgspec.json.decode(shape, type=Shape), items, self._urls.pop(shape))
        self._waiting.clear()

    def _count(self, shape: Shape, items: int, urls: list[str]) -> None:
        has_room = shape.item_class in self._classes or len(self._classes) < _MOST_CLASSES
        name = shape.item_class if has_room else OTHER_CLASSES
        counts, filled = self._classes.setdefault(name, ClassCounts()), set[str]()
        counts.items += items
        for group, fields in shape.groups:
            if not _is_listed(counts, group):
                continue
            for path, marks in fields:
                if path in counts.fields or self._admit(name, group, path):
                    counts.fields[path].marks[marks] += items
                    if marks & FILLED:
                        filled.add(path)
        counts.crowded.update(group for group in shape.crowded if _is_listed(counts, group))
        for path in counts.fields.keys() - filled:
            _extend(counts.fields[path].empty_at, urls)
        _extend(counts.first_at, urls)

    def _admit(self, name: str, group: str, path: str) -> bool:
        counts, is_nested = self._classes[name], group not in (TOP, REQUIRED)
        is_full = self._sizes[name, group] >= MOST_IN_GROUP or (is_nested and self._nested >= _MOST_NESTED)
        if is_full and group != REQUIRED:
            counts.crowded.add(group)
            return False
        self._sizes[name, group] += 1
        self._nested += is_nested
        counts.fields[path] = FieldCounts(group, empty_at=list(counts.first_at))
        return True


def _is_listed(counts: ClassCounts, group: str) -> bool:
    return group in (TOP, REQUIRED) or group.removesuffix(".*") in counts.fields


def _extend(kept: list[str], urls: list[str]) -> None:
    if len(kept) < _MOST_URLS:
        kept[:] = list(dict.fromkeys(kept + urls))[:_MOST_URLS]


def _summary(classes: dict[str, ClassCounts], uncounted: int) -> FieldSummary:
    return FieldSummary({name: _item_class(classes[name]) for name in sorted(classes)}, uncounted)


def _item_class(counts: ClassCounts) -> ItemClass:
    """Which names of a crowded group came first is chance, so they are left out, but for those at the top."""
    hidden = counts.crowded - {TOP}
    fields = {path: _field(one) for path, one in sorted(counts.fields.items()) if one.group not in hidden}
    return ItemClass(counts.items, fields, tuple(sorted(counts.crowded)), tuple(counts.first_at))


def _field(counts: FieldCounts) -> Field:
    def having(bit: int) -> int:
        return sum(items for marks, items in counts.marks.items() if marks & bit)

    types = Counter({name: having(bit) for name, bit in TYPES.items()})
    return Field(having(FILLED), dict((+types).most_common()), tuple(counts.empty_at))
