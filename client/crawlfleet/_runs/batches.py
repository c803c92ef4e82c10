"""A run's items for Python's callers, who cannot be made to give any back."""

from collections.abc import Callable, Iterator

from .._errors import Incomplete
from .reader import Reader, Stream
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


class _Buffer(Stream):
    is_file = True

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[bytes] = []

    def write(self, texts: list[bytes]) -> None:
        self.texts = self._new_among(texts)
