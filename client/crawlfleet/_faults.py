"""The errors of the packages below, as the client's own. Those packages are imported only on an error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ._errors import Error, NotFound, Unavailable

T = TypeVar("T")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from crawlfleet_frontier.errors import FrontierError, Unreachable
        from crawlfleet_store import errors as store

        if isinstance(error, Unreachable | store.Unavailable):
            raise Unavailable(str(error)) from None
        if isinstance(error, store.NoArchive):
            raise NotFound(str(error)) from None
        if isinstance(error, FrontierError | store.StoreError):
            raise Error(str(error)) from None
        raise


def each_translated(values: Iterable[T]) -> Iterator[T]:
    with translated():
        yield from values
