"""Reads a run's own items from any position, and finds those that hold a text."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from crawlfleet_frontier.items import Gap, Rewind
from crawlfleet_handover.fields.shapes import loaded as loaded

from .._errors import NotFound, Unavailable
from .._runs.source import Source
from .searching import Found, first_matches

_MOST_BYTES = 16 << 20  # Of one screen's items. The item that passes it is the last.
_SAME_IN_JSON = re.compile(r"[ !#-.0-\[\]-~]+")  # No encoder escapes these characters.
RESTARTED = "Redis has restarted, and lost items that had been read."


def search_items(run: Source, text: str, after: int, size: int) -> Iterator[Found[bytes]]:
    """Gives each item's JSON. It holds one segment at a time, and starts at the one that has `after`."""
    (items := run.items(position=after)).refresh()
    holds, lost, held, is_full = _matcher(text), 0, 0, False

    def is_match(item: bytes) -> bool:
        nonlocal held
        held += len(item) if (found := holds(item)) else 0
        return found

    def numbered() -> Iterator[tuple[int, bytes]]:
        nonlocal lost, is_full
        while items.position < items.end and (piece := items.read()) != []:
            if isinstance(piece, Gap):
                lost += piece.size
            elif isinstance(piece, Rewind):
                raise Unavailable(RESTARTED)
            elif isinstance(piece, list):
                for entry in enumerate(piece, items.position - len(piece) + 1):
                    if is_full := held > _MOST_BYTES:
                        return
                    yield entry

    remarks = [f"These may not be all the items: {items.shortfall}."] if items.shortfall else []
    if dropped := run.remark_on_drops():
        remarks.append(dropped)
    if items.continues:
        remarks.append(f"This run continues run {items.continues}, whose items only a download includes.")
    start = Found[bytes](after=after, reached=after, total=items.end, remark=" ".join(remarks))
    for found in first_matches(numbered(), start, is_match, size):
        yield replace(found, lost=lost, is_at_end=found.is_at_end and not is_full)


def item_at(run: Source, number: int) -> tuple[bytes, int]:
    """Its JSON, and the number of the run's last item."""
    *_, found = search_items(run, "", max(0, number - 1), 1)
    if not found.rows or found.rows[0][0] != number:
        why = "It has been lost" if found.lost and number else f"It has {found.total:,}"
        raise NotFound(f"run {run.number} has no item {number:,}. {why}.")
    return found.rows[0][1], found.total or 0


def _matcher(text: str) -> Callable[[bytes], bool]:
    """Values match, and names do not. Most items are ruled out without being decoded."""
    if not text:
        return lambda _: True
    wanted, part = text.lower(), max(_SAME_IN_JSON.findall(text), key=len, default="").lower().encode()
    return lambda item: part in item.lower() and any(wanted in one.lower() for one in _texts(loaded(item)))


def _texts(item: Any) -> Iterator[str]:
    waiting = [item]
    while waiting:
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        else:
            yield value if isinstance(value, str) else json.dumps(value)
