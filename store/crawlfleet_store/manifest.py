"""A dataset's manifest. docs/reference/store-format.md describes each field, and none may change meaning."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from .fields import Checks, FieldSummary

FORMAT = 1


class _Part(Struct, rename="camel", frozen=True, kw_only=True):
    pass


class File(_Part, frozen=True, kw_only=True):
    path: str  # From the manifest's folder.
    bytes: int
    sha256: str


class Segment(File, frozen=True, kw_only=True):
    first: int  # The number of its first item, from 1.
    items: int
    originals: File | None = None  # What feeds need of these items beside their JSON.

    @property
    def last(self) -> int:
        return self.first + self.items - 1


class ArchivePart(_Part, frozen=True, kw_only=True):
    first: int  # The number of its first capture, from 1.
    captures: int
    index: File
    warc: File | None = None  # None if each of its captures has a file of its own.

    @property
    def last(self) -> int:
        return self.first + self.captures - 1


class ArchiveContents(_Part, frozen=True, kw_only=True):
    parts: tuple[ArchivePart, ...] = ()
    loss: str | None = None  # Why it lacks responses that the run used.


class Seal(_Part, frozen=True, kw_only=True):
    """What is known of a run once it has ended."""

    outcome: Literal["Succeeded", "Failed"]
    reason: str
    message: str = ""
    ended_at: datetime
    shortfall: str | None = None  # Why the items may not be all that the crawl gives.
    pages: int = 0
    failures: int = 0
    spilled: int | None = None  # The requests that it left in `queue/`. None if it never had the queue.
    failure_list: File | None = None
    stats: dict[str, Any] = {}
    summary: dict[str, Any] = {}
    journal: list[dict[str, Any]] = []
    fields: FieldSummary | None = None
    checks: Checks | None = None
    accepted_at: datetime | None = None  # When a user made the run the first of the baseline.


class Manifest(_Part, frozen=True, kw_only=True):
    format: int = FORMAT
    revision: int = 0  # Each write raises it, so no two have the same version.
    crawl: str
    run: int
    origin: str  # The crawl's name in Redis. With the next field, it tells two runs of one number apart.
    started_at: datetime
    code_version: str | None = None  # Only for a run of a CrawlProject.
    continues: int | None = None
    items: int = 0  # In the segments.
    missing_items: int = 0  # Those that the run stored, and that were gone before they got here.
    seal: Seal | None = None
    segments: tuple[Segment, ...] = ()
    archive: ArchiveContents | None = None  # Only under FLEET_ARCHIVE.

    @property
    def files(self) -> list[File]:
        failure_list = self.seal.failure_list if self.seal else None
        originals = (segment.originals for segment in self.segments)
        parts = self.archive.parts if self.archive else ()
        archived = (file for part in parts for file in (part.index, part.warc))
        return [file for file in (*self.segments, *originals, failure_list, *archived) if file]
