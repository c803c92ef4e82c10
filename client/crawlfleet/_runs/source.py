"""What can be read of a run, wherever it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from crawlfleet_frontier.items import Gap, Rewind, Unchecked
from crawlfleet_frontier.summary import Summary
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.fields import Checks, FieldSummary
from crawlfleet_store.logs import LogRecord

from .._records import Failure, RunInfo

Piece = list[bytes] | Rewind | Gap | Unchecked


class Log(NamedTuple):
    records: Iterator[LogRecord]  # Oldest first.
    is_stored: bool  # Or else it has only the last warnings and errors.
    fault: str | None = None  # Why the store cannot give the whole log.


class Items(ABC):
    """A place in one run's items. Its methods may be called again after an error."""

    total: int  # As of the last `refresh`, as is the next.
    continues: int | None
    has_store: bool

    @abstractmethod
    def refresh(self) -> None:
        """Lets `read` go on to the last item that the run has now."""

    @abstractmethod
    def read(self) -> Piece:
        """The JSON of the next items, or none at the end."""

    @property
    @abstractmethod
    def position(self) -> int:
        """How many are behind it."""

    @property
    def end(self) -> int:
        """The number of the last item. Unlike `total`, it counts those that have been lost."""
        return self.total

    @property
    @abstractmethod
    def has_ended(self) -> bool:
        """Whether the run has, and all of it is read."""

    @property
    def expects_more(self) -> bool:
        """Whether waiting may bring the rest."""
        return not self.has_ended

    @property
    @abstractmethod
    def shortfall(self) -> str | None:
        """Why the run's items may not be all that its crawl gives."""

    @property
    @abstractmethod
    def started_at(self) -> int:
        """In milliseconds."""


class Source(ABC):
    number: int

    @abstractmethod
    def info(self) -> RunInfo: ...

    @abstractmethod
    def items(self, *, follow: bool = False, position: int = 0) -> Items: ...

    @abstractmethod
    def failures(self) -> Iterator[Failure]: ...

    @abstractmethod
    def remark_on_drops(self) -> str:
        """A sentence, if `crawlfleet drop` has kept requests from being fetched."""

    @abstractmethod
    def stats(self) -> dict[str, Any]: ...

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def field_summary(self) -> FieldSummary | None:
        """None for a dataset that is unsealed, or older than field summaries."""

    @abstractmethod
    def checks(self) -> Checks: ...

    @abstractmethod
    def accept(self) -> None: ...

    @abstractmethod
    def logs(self, *, follow: bool, tail: int | None) -> Iterator[str]: ...

    @abstractmethod
    def log(self) -> Log: ...

    @abstractmethod
    def archive(self) -> Archive: ...

    @abstractmethod
    def delete(self) -> None:
        """Refuses a run that is under way."""


def log_line(worker: str, time: datetime, level: str, message: str) -> str:
    return f"{worker} {time.astimezone():%Y-%m-%d %H:%M:%S} {level}: {message}"
