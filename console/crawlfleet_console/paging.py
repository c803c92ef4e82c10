"""One screen of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from flask import request

from .crawl_page import whole_number

T = TypeVar("T")


@dataclass(frozen=True)
class Paged(Generic[T]):
    rows: Sequence[T]
    first: int  # From 1.
    total: int
    previous: str | None
    next: str | None


def paged(rows: Sequence[T], size: int = 50) -> Paged[T]:
    """The part that `?page=N` names, or the last if the list has become shorter."""
    last = max(1, -(-len(rows) // size))
    number = min(max(1, whole_number("page")), last)
    start = (number - 1) * size
    previous = with_query(page=number - 1) if number > 1 else None
    following = with_query(page=number + 1) if number < last else None
    return Paged(rows[start : start + size], start + 1, len(rows), previous, following)


def with_query(**changes: Any) -> str:
    """The address of this view with some of its query changed. None removes a value."""
    query = request.args.to_dict() | changes
    return "?" + urlencode({name: value for name, value in query.items() if value not in (None, "")})
