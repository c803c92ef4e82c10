"""Where crawls are: in a namespace, in a Redis or in a store."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from .._errors import Error
from .._records import CrawlSummary, Overview, ProjectOverview

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._records import RunInfo
    from .base import Target

_NEEDS_CLUSTER = "starting a Crawl needs a cluster. On this machine, use `crawlfleet run`."


class Chunk(NamedTuple):
    """A part of the list of crawls."""

    crawls: list[Overview]
    remaining: int | None  # 0 after the last. An API server need not tell how many follow.


def chunk_sizes() -> Iterator[int]:
    """The first is one screen's rows, so that it comes soon."""
    return chain([50], repeat(250))


class Place(ABC):
    title: str  # For a person to read. It holds no password.

    @abstractmethod
    def target(self, name: str) -> "Target": ...

    @abstractmethod
    def crawls(self, selector: str | None = None) -> list[CrawlSummary]:
        """Sorted by name."""

    @abstractmethod
    def overviews(self) -> Iterator[Chunk]:
        """Sorted by name. Thousands take seconds to read."""

    @abstractmethod
    def close(self) -> None: ...

    def projects(self) -> list[ProjectOverview]:
        return []

    def obstacle_to_start(self) -> str | None:
        return _NEEDS_CLUSTER

    def start(self, name: str, spec: dict[str, Any]) -> "tuple[Target, Callable[[], RunInfo]]":
        """Creates a Crawl, and also returns a function that describes its first run."""
        raise Error(_NEEDS_CLUSTER)
