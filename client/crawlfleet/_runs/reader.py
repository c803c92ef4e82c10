"""Copies a run's items to an output, and knows whether the output is whole."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Protocol

from crawlfleet_frontier.items import Gap, Rewind, Unchecked, digest

from .._errors import NoSuchRun
from .._wording import Notify, counted
from .source import Items, Source


class Output(Protocol):
    """What the reader needs of the place where items go."""

    is_file: bool

    @property
    def surplus(self) -> int:
        """The items that it was asked to take back, and still holds."""

    def write(self, texts: list[bytes]) -> None:
        """Each is the JSON of one item."""

    def take_back(self, digests: list[bytes]) -> None:
        """Of the last items that were written."""


class Stream:
    """The base of an output that cannot take an item back. It leaves the item out when that comes again."""

    def __init__(self) -> None:
        self._given_early = Counter[bytes]()

    @property
    def surplus(self) -> int:
        return self._given_early.total()

    def take_back(self, digests: list[bytes]) -> None:
        self._given_early.update(digests)

    def _new_among(self, texts: list[bytes]) -> list[bytes]:
        return list(filter(self._is_new, texts)) if self.surplus else texts

    def _is_new(self, text: bytes) -> bool:
        if not self._given_early[key := digest(text)]:
            return True
        self._given_early[key] -= 1
        return False


class Reader:
    """A file also gets the items of the runs that this one continues. Stdout has printed those before.

    `find` gives another run of the same crawl.
    """

    def __init__(
        self,
        run: Source,
        find: Callable[[int], Source],
        output: Output,
        notify: Notify,
        *,
        follow: bool = False,
    ) -> None:
        self.number, self.items = run.number, run.items(follow=follow)
        self._find, self._output, self._notify = find, output, notify
        self._earlier: deque[Items] | None = None
        self._earlier_total = self._missed = self._unstored = self._unchecked = 0
        self._deleted_run: int | None = None

    @property
    def total(self) -> int:
        """As of the last `refresh`."""
        return self._earlier_total + self.items.total

    def refresh(self) -> None:
        """Looks at how far the run has come. Like `steps`, it may be called again after an error."""
        self.items.refresh()
        if self._earlier is None and (continued := self.items.continues) and self._output.is_file:
            self._earlier = self._parts_from(continued)
            self._earlier_total = sum(part.total for part in self._earlier)
            self._notify(
                f"Run {self.number} continues run {continued}, so the file gets that run's items too"
            )

    def steps(self) -> Iterator[None]:
        """Copies what the last `refresh` found, and pauses after each piece."""
        while self._earlier:
            while self._copy(self._earlier[0]):
                yield
            self._earlier.popleft()
        while self._copy(self.items):
            yield

    @property
    def shortfall(self) -> str | None:
        """Why the output may lack items, if it may."""
        unread = None if self.items.has_ended else "the last items were not read"
        return self.loss or self.items.shortfall or unread

    @property
    def loss(self) -> str | None:
        """How the output differs from what the run has stored."""
        if self._unstored:
            return (
                f"the store lacks {counted(self._unstored, 'item')}, which it has lost, or which batched "
                "FEEDS had taken before the run had a store"
            )
        if self._missed:
            return (
                f"Redis no longer has {counted(self._missed, 'item')}, which the run's batched FEEDS have "
                "stored. Read them there"
            )
        if self._unchecked:
            return (
                f"Redis restarted, and may have lost some of {counted(self._unchecked, 'item')} that cannot "
                "be checked, because the run's batched FEEDS have taken them. Read them there"
            )
        if self._deleted_run:
            gone = "has been deleted" if self.items.has_store else "Redis no longer has"
            return f"it continues run {self._deleted_run}, which {gone}"
        if surplus := self._output.surplus:
            return (
                f"Redis lost {counted(surplus, 'printed item')} in a restart, and the run has not stored "
                "the same again. Read the run once more"
            )
        return None

    def _parts_from(self, number: int | None) -> deque[Items]:
        parts = deque[Items]()
        while number:
            try:
                part = self._find(number).items()
            except NoSuchRun:
                self._deleted_run = number
                break
            part.refresh()
            parts.appendleft(part)
            number = part.continues
        return parts

    def _copy(self, items: Items) -> bool:
        """False at their end."""
        match found := items.read():
            case Rewind(_, digests):
                self._output.take_back(digests)
            case Gap(size) if items.has_store:
                self._unstored += size
            case Gap(size):
                self._missed += size
            case Unchecked(size):
                self._unchecked += size
            case []:
                return False
            case _:
                self._output.write(found)
        return True
