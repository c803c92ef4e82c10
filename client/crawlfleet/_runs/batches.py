"""A run's items for Python's callers, who cannot be made to give any back."""

from collections import Counter
from collections.abc import Callable, Iterator

from crawlfleet_frontier.items import digest

from .._errors import Incomplete
from .reader import Reader
from .source import Source

# Is told the size of each batch as it is read. It may block, or raise to end the reading.
OnRead = Callable[[int], None]


def batches(
    run: Source,
    find: Callable[[int], Source],
    *,
    partial: bool,
    lossless: bool = False,
    on_read: OnRead | None = None,
) -> Iterator[list[bytes]]:
    """The JSON of the items. What is known to be wrong is raised by this call, and the rest as it shows.

    With `lossless`, even a partial run must give all that it has stored.
    """
    reader = Reader(run, find, buffer := _Buffer(), lambda _: None)

    def check(shortfall: str | None) -> None:
        if lossless and reader.loss and not buffer.surplus:
            raise Incomplete(f"The items of run {run.number} cannot all be read: {reader.loss}.")
        if shortfall and not partial:
            raise incomplete(run.number, shortfall)

    def read() -> Iterator[list[bytes]]:
        for _ in reader.steps():
            check("Redis restarted, and lost items that had been read" if buffer.surplus else reader.loss)
            texts, buffer.texts = buffer.texts, []
            if on_read:
                on_read(len(texts))
            yield texts
        check(reader.shortfall)

    reader.refresh()
    check(reader.loss or reader.items.shortfall)
    return read()


def incomplete(number: int, shortfall: str) -> Incomplete:
    return Incomplete(
        f"The items of run {number} are incomplete: {shortfall}. partial=True gives those there are."
    )


class _Buffer:
    """After a rollback, it leaves out an item that has been given already when that comes again."""

    is_file = True

    def __init__(self) -> None:
        self.texts: list[bytes] = []
        self._given_early = Counter[bytes]()

    @property
    def surplus(self) -> int:
        return self._given_early.total()

    def write(self, texts: list[bytes]) -> None:
        self.texts = list(filter(self._is_new, texts)) if self.surplus else texts

    def take_back(self, digests: list[bytes]) -> None:
        self._given_early.update(digests)

    def _is_new(self, text: bytes) -> bool:
        if not self._given_early[key := digest(text)]:
            return True
        self._given_early[key] -= 1
        return False
