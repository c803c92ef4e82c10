"""Compares two streams of items by a key. They wait in a temporary file, so memory stays small."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from hashlib import blake2b
from itertools import groupby, repeat, zip_longest
from operator import itemgetter
from typing import Any

import msgspec

from crawlfleet_handover.fields.shapes import loaded

from .._errors import Error
from .._records import Change
from .._wording import counted

_OLD, _NEW = -1, 1
_NO_KEY = b""
_MOST_NAMED = 20

# Equal items cancel out. The old items are put in first, so `min` finds one of those, and `max` a new one.
_UNEQUALLED = """
    SELECT key, sum(side), min(rowid), max(rowid) FROM items
    GROUP BY key, digest HAVING sum(side) != 0 ORDER BY key, digest
"""


class Comparison:
    """Iterate over it once, for the changes in the order of their keys. The counts are whole after that.

    `old` and `new` give each item's JSON. An item that lacks a field of `key` is compared as a whole, so it
    is never `changed`. `ignore` has paths, such as `offers.seen_at`. With `needs_key`, a key that no item
    has is an error.
    """

    def __init__(
        self,
        old: Iterable[bytes],
        new: Iterable[bytes],
        key: Sequence[str] = (),
        ignore: Iterable[str] = (),
        *,
        needs_key: bool = False,
    ) -> None:
        self.counts = Counter[str]()  # Of `added`, `changed`, `removed` and `unchanged`.
        self.changed_fields = Counter[str]()  # The items in which each has changed.
        self._sides, self._key = {_OLD: old, _NEW: new}, list(key)
        self._ignore = {path.replace("[].", ".") for path in ignore}
        self._outer = {path[:at] for path in self._ignore for at, one in enumerate(path) if one == "."}
        self._ignored, self._items, self._keyless = set[str](), Counter[int](), 0
        self._needs_key = needs_key

    def __iter__(self) -> Iterator[Change]:
        try:
            with closing(
                sqlite3.connect("")
            ) as file:  # With no name, it is a file that goes with the process.
                self._load(file)
                for key, rows in groupby(file.execute(_UNEQUALLED), itemgetter(0)):
                    for change in self._changes(file, key, rows):
                        self.counts[change.change] += 1
                        self.changed_fields.update(change.fields)
                        yield change
        except sqlite3.OperationalError as error:
            raise Error(
                f"the items do not fit in a temporary file: {error}. Set TMPDIR to a folder with more room."
            ) from None
        self.counts["unchanged"] = self._items[_NEW] - self.counts["added"] - self.counts["changed"]

    @property
    def notes(self) -> list[str]:
        """What a reader should know of how the items were matched."""
        notes = [
            f'No item has the field "{path}", which is to be ignored.'
            for path in sorted(self._ignore - self._ignored)
        ]
        how = "compared as a whole, so a change shows as one removed and one added"
        if not self._key:
            notes.append(f"There is no FLEET_ITEM_KEY, and no --key. Each item is {how}.")
        elif self._keyless:
            names = ", ".join(self._key)
            notes.append(
                f"The key ({names}) is missing from {counted(self._keyless, 'item')}. Each is {how}."
            )
        return notes

    def _load(self, file: sqlite3.Connection) -> None:
        file.execute("PRAGMA journal_mode = OFF")
        file.execute("CREATE TABLE items (key, digest, side, text)")
        for side, texts in self._sides.items():
            file.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", map(self._row, texts, repeat(side)))
        if self._needs_key and 0 < self._keyless == self._items.total():
            fields = list(loaded(file.execute("SELECT text FROM items").fetchone()[0]))[:_MOST_NAMED]
            raise Error(
                f"no item has the key ({', '.join(self._key)}). A key is made of fields that are not nested, "
                f"such as: {', '.join(fields)}."
            )

    def _row(self, text: bytes, side: int) -> tuple[bytes, bytes, int, bytes]:
        item = loaded(text)
        values = [item.get(name) for name in self._key]
        key = _canonical(values) if values and None not in values else _NO_KEY
        self._items[side] += 1
        self._keyless += not key
        return key, blake2b(_canonical(self._compared(item)), digest_size=16).digest(), side, text

    def _changes(self, file: sqlite3.Connection, key: bytes, rows: Iterable[Any]) -> Iterator[Change]:
        def item(row: int | None) -> Any:
            if row is None:
                return None
            return loaded(file.execute("SELECT text FROM items WHERE rowid = ?", (row,)).fetchone()[0])

        named = dict(zip(self._key, loaded(key), strict=True)) if key else None
        olds, news = list[int](), list[int]()
        for _, surplus, first, last in rows:
            if key:
                (news if surplus > 0 else olds).extend(repeat(last if surplus > 0 else first, abs(surplus)))
            elif surplus > 0:
                yield from repeat(Change("added", None, None, item(last)), surplus)
            else:
                yield from repeat(Change("removed", None, item(first), None), -surplus)
        for old_row, new_row in zip_longest(olds, news):
            old, new = item(old_row), item(new_row)
            if old_row and new_row:
                yield Change("changed", named, old, new, tuple(_differing(*map(self._compared, (old, new)))))
            else:
                yield Change("added" if new_row else "removed", named, old, new)

    def _compared(self, value: Any, start: str = "") -> Any:
        """Without the fields that are ignored."""
        if not self._ignore or not isinstance(value, dict | list):
            return value
        if isinstance(value, list):
            return [self._compared(part, start) for part in value]
        kept = {}
        for name, part in value.items():
            if (path := start + name) in self._ignore:
                self._ignored.add(path)
            else:
                kept[name] = self._compared(part, f"{path}.") if path in self._outer else part
        return kept


def json_at(item: Any, path: str) -> str | None:
    """The value of one of a change's `fields`, if the item has it. A name may itself hold a dot."""
    if path in item:
        return json.dumps(item[path], ensure_ascii=False)
    for name, inner in item.items():
        if path.startswith(f"{name}.") and isinstance(inner, dict):
            return json_at(inner, path.removeprefix(f"{name}."))
    return None


def _canonical(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value, order="sorted")
    except UnicodeEncodeError:  # It holds half of a surrogate pair.
        return json.dumps(value, sort_keys=True).encode()


def _differing(old: dict[str, Any], new: dict[str, Any], start: str = "") -> Iterator[str]:
    for name in old | new:
        if isinstance(old.get(name), dict) and isinstance(new.get(name), dict):
            yield from _differing(old[name], new[name], f"{start}{name}.")
        elif name not in old or name not in new or _canonical(old[name]) != _canonical(new[name]):
            yield start + name
