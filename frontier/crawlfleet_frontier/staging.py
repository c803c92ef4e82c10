"""Cuts a sync that is too large for one script into parts, which go ahead of it.

A large commit is **staged** in pieces, which mean nothing yet. The sync itself then **decides** it, in one
step that ends its lease. From then on the commit counts whatever becomes of its worker, because anyone can
apply its pieces: see pending.py.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from msgspec import Raw, Struct, msgpack
from msgspec.structs import replace

from .messages import Child, Commit, Item, Page, Push, Sync
from .scripts import binary

T = TypeVar("T")

# What one script takes. An output is a request, an item or a shared value; one larger than this goes alone.
MAX_BYTES, MAX_OUTPUTS = 1024 * 1024, 2000


class _Piece(Struct):
    pages: list[Page]
    first_page: int  # The number of the first of them.
    # What the features read of a sync.
    worker: str
    lists: list[str]
    incremental: bool


def batches(sized: Iterable[tuple[T, int, int]]) -> Iterator[list[T]]:
    """Groups values, each given with its bytes and its outputs, in order and by what one script takes."""
    batch: list[T] = []
    all_bytes = all_outputs = 0
    for value, size, outputs in sized:
        if batch and (all_bytes + size > MAX_BYTES or all_outputs + outputs > MAX_OUTPUTS):
            yield batch
            batch, all_bytes, all_outputs = [], 0, 0
        batch.append(value)
        all_bytes, all_outputs = all_bytes + size, all_outputs + outputs
    if batch:
        yield batch


def shared_parts(message: Sync) -> list[dict[str, Any]]:
    """Its `shared` and `shared_lasts`, in batches."""
    values, lasts = message.shared, message.shared_lasts
    return [
        {
            "shared": {name: values[name] for name in names},
            "shared_lasts": {name: lasts[name] for name in names if name in lasts},
        }
        for names in batches((name, len(name) + len(value), 1) for name, value in values.items())
    ]


def pieces(message: Sync) -> Iterator[Raw]:
    first_page = len(message.commits)
    for pages in batches(_numbered_parts(message.commits)):
        piece = _Piece(pages, first_page, message.worker, message.lists, message.incremental)
        yield binary(msgpack.encode(piece))
        first_page += len(pages)


def _numbered_parts(commits: list[Commit]) -> Iterator[tuple[Page, int, int]]:
    """The commits are numbered from 0, and the parts of their pages after them. Each part names a parent
    by that number, and counts only if it does: a page's first part, its parent's, or else its commit.
    """
    number = len(commits)
    for commit_number, commit in enumerate(commits):
        firsts: list[int] = []
        for page in commit.pages:
            parent = commit_number if page.parent is None else firsts[page.parent]
            firsts.append(number)
            for part, size, outputs in _cut(page):
                part.parent, part.fingerprint = (
                    (parent, page.fingerprint) if number == firsts[-1] else (firsts[-1], None)
                )
                number += 1
                yield part, size, outputs


def _cut(page: Page) -> Iterator[tuple[Page, int, int]]:
    """Parts that each fit a script. The last has the page's other fields."""
    outputs: list[Child | Item | Push] = [*page.children, *page.items, *page.pushes]
    shapes: dict[int | None, str] = {number: shape for shape, number in page.shapes.items()}

    def size(output: Child | Item | Push) -> int:
        return _size(output) + (len(shapes.get(output.shape, "")) if isinstance(output, Item) else 0)

    groups = list(batches((one, size(one), 1) for one in outputs)) or [[]]
    for group in groups:
        part = replace(
            page if group is groups[-1] else Page(),
            children=[one for one in group if isinstance(one, Child)],
            items=[one for one in group if isinstance(one, Item)],
            pushes=[one for one in group if isinstance(one, Push)],
            url=page.url,
        )
        part.shapes = {shapes[one.shape]: one.shape for one in part.items if one.shape is not None}
        failure_size = len(part.failure.payload) if part.failure else 0
        records_size = sum(len(one.key) + len(one.value or b"") for one in part.records)
        records_size += sum(map(len, part.captures or ()))
        yield part, sum(map(size, group)) + failure_size + records_size, len(group) or 1


def _size(output: Child | Item | Push) -> int:
    if isinstance(output, Child):
        return len(output.entry)
    return len(output.json) + len(output.original or b"") if isinstance(output, Item) else len(output.data)
