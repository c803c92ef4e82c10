"""What is known of a crawl, a run or a failed request at one moment."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

ENDED = ("Succeeded", "Failed")


@dataclass(frozen=True)
class RunInfo:
    number: int
    phase: str
    reason: str = ""
    message: str = ""
    pages: int = 0
    items: int = 0
    failures: int = 0
    started_at: datetime | None = None
    ended_at: datetime | None = None
    size: int | None = None  # The bytes of its items in the store, compressed.
    is_good: bool = False  # It succeeded and is whole, or it has been accepted.
    is_accepted: bool = False

    @property
    def outcome(self) -> Literal["Succeeded", "Failed"] | None:
        return "Succeeded" if self.phase == "Succeeded" else "Failed" if self.phase == "Failed" else None


@dataclass(frozen=True)
class CrawlSummary:
    """A row of `Connection.crawls`. `run` and `item_count` are of the crawl's latest run."""

    name: str
    phase: str
    run: int | None
    item_count: int
    started_at: datetime | None
    last_outcome: str | None = None
    next_run_at: datetime | None = None
    project: str | None = None
    stalled_by: str | None = None


@dataclass(frozen=True)
class Overview:
    """A crawl at a glance. Reading it never waits for a run to begin."""

    name: str
    latest: RunInfo  # Its number is 0 before the first run.
    project: str | None = None
    next_run_at: datetime | None = None
    is_paused: bool = False
    runs: tuple[RunInfo, ...] = ()  # Those that a Crawl's status lists, oldest first.


@dataclass(frozen=True)
class ProjectOverview:
    name: str
    code_version: str | None = None
    max_runs: int | None = None
    reason: str = ""  # With the next: what is wrong with the project itself.
    message: str = ""


@dataclass(frozen=True)
class Response:
    """One from a run's archive."""

    url: str
    method: str
    status: int
    headers: list[tuple[str, str]]
    body: bytes = field(repr=False)
    fetched_at: datetime


@dataclass(frozen=True)
class Failure:
    """A request that failed for good."""

    url: str
    reason: str
    attempts: int
    referrer: str | None


@dataclass(frozen=True)
class Change:
    """How one item differs between two runs."""

    change: Literal["added", "changed", "removed"]
    key: dict[str, Any] | None
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    fields: tuple[str, ...] = ()
    doubt: str | None = None


@dataclass(frozen=True)
class Diff:
    """An iterator of the changes between two runs. Its counts and notes are whole once it is used up."""

    old: int
    new: int
    key: list[str]
    notes: list[str]
    counts: Counter[str]
    changed_fields: Counter[str]
    _changes: Iterator[Change] = field(repr=False)

    def __iter__(self) -> Iterator[Change]:
        return self

    def __next__(self) -> Change:
        return next(self._changes)


@dataclass(frozen=True)
class Field:
    """How the items of one class fill one field."""

    item_class: str
    field: str
    filled: float
    filled_count: int
    item_count: int
    types: dict[str, int]
    empty_at: list[str]
    earlier: dict[int, float | None]
    violation: str | None


@dataclass(frozen=True)
class FieldReport:
    """A run's fields, beside those of the runs before it."""

    run: int
    item_counts: dict[int, int]
    fields: list[Field]
    violations: list[str]
    notes: list[str]


@dataclass(frozen=True)
class QueuedRequest:
    """A request that waits. Its URL has no password."""

    url: str
    host: str | None
    status: str


@dataclass(frozen=True)
class Host:
    """A host that has work, and why that work waits."""

    host: str
    queued: int
    delayed: int
    downloads: int
    rate: float | None
    reason: str
    message: str
