"""Finds a screenful of matches in a long list, and tells how far it has looked."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T")

_STEP = 2000


@dataclass(frozen=True)
class Found(Generic[T]):
    """The entries of a list are numbered from 1."""

    rows: tuple[tuple[int, T], ...] = ()
    after: int = 0  # It has looked at the entries after this one, and up to the next.
    reached: int = 0
    total: int | None = None  # Where that is known before the end.
    is_at_end: bool = False
    lost: int = 0  # Those among them that could not be read.
    remark: str | None = None
    is_substitute: bool = False  # The list itself cannot be read now, and this is a shorter one.


def first_matches(
    entries: Iterable[tuple[int, T]], start: Found[T], is_match: Callable[[T], bool], size: int
) -> Iterator[Found[T]]:
    """Gives what it has so far at every step. The last is the result."""
    rows, number = list[tuple[int, T]](), start.after
    yield start
    for number, entry in entries:
        if number > start.after and is_match(entry):
            rows.append((number, entry))
            if len(rows) == size:
                yield replace(start, rows=tuple(rows), reached=number, is_at_end=number == start.total)
                return
        if number % _STEP == 0:
            yield replace(start, rows=tuple(rows), reached=max(number, start.after))
    yield replace(start, rows=tuple(rows), reached=max(number, start.after), is_at_end=True)


def last_matches(
    entries: Iterable[T], start: Found[T], is_match: Callable[[T], bool], size: int, before: int
) -> Iterator[Found[T]]:
    """As `first_matches`, for the last ones below a number. Its rows come only with the result."""
    rows, number = deque[tuple[int, T]](maxlen=size + 1), 0
    yield start
    for number, entry in enumerate(islice(rest := iter(entries), before - 1), 1):
        if is_match(entry):
            rows.append((number, entry))
        if number % _STEP == 0:
            yield replace(start, reached=number)
    after = rows.popleft()[0] if len(rows) > size else 0
    yield replace(start, rows=tuple(rows), after=after, reached=number, is_at_end=next(rest, None) is None)
