"""A run, as Python's callers see it. What does the work is imported on use, to keep `import` quick."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from ._errors import Error, Unavailable
from ._faults import each_translated, translated
from ._records import Diff, Failure, FieldReport, Response, RunInfo
from ._runs.silence import Patience

if TYPE_CHECKING:
    from ._runs.source import Source
    from ._targets.base import Target

_POLL_SECONDS = 1
_MAX_OUTAGE_SECONDS = 300


class Run:
    """Its attributes are as of when it was fetched, or of the last `refresh` or `wait`."""

    number: int
    phase: str
    outcome: Literal["Succeeded", "Failed"] | None
    reason: str
    message: str
    page_count: int
    item_count: int
    failure_count: int
    started_at: datetime | None
    ended_at: datetime | None

    def __init__(
        self, target: "Target", info: RunInfo, describe: Callable[[], RunInfo] | None = None
    ) -> None:
        self._target, self._describe = target, describe or (lambda: target.describe(info.number))
        self._take(info)

    def __repr__(self) -> str:
        return f"<Run {self.number} of {self._target.name}: {self.phase}, {self.item_count:,} items>"

    def refresh(self) -> Self:
        with translated():
            self._take(self._describe())
        return self

    def wait(self, timeout: float | None = None) -> Self:
        """Until this run has ended, whatever its outcome. Raises `TimeoutError` after so many seconds."""
        answered_at, patience = time.monotonic(), Patience()
        deadline = math.inf if timeout is None else answered_at + timeout
        while True:
            try:
                if self.refresh().outcome:
                    return self
                patience.check(self.number, self.reason, self.message)
                state, answered_at = f"It is {self.phase}. {self.message}".strip(), time.monotonic()
            except Unavailable as error:
                if time.monotonic() - answered_at > _MAX_OUTAGE_SECONDS:
                    raise
                state = f"Its state is unknown: {error}"
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(
                    f"run {self.number} of {self._target.name} has not ended in {timeout} s. {state}"
                )
            time.sleep(min(_POLL_SECONDS, left))

    def items(self, *, partial: bool = False) -> Iterator[dict[str, Any]]:
        """With those of the runs that it continues. Raises `Incomplete` unless they are all, or `partial`."""
        from msgspec.json import decode

        batches = self._batches(partial)
        return (_loaded(decode, text) for texts in batches for text in texts)

    def to_arrow(self, *, partial: bool = False) -> Any:
        """The same items as a `pyarrow.Table`, in memory."""
        if not find_spec("pyarrow"):
            raise Error("to_arrow needs pyarrow: pip install 'crawlfleet[parquet]'.")
        from ._tables import to_arrow

        return to_arrow(self._batches(partial))

    def failures(self) -> Iterator[Failure]:
        with translated():
            return each_translated(self._source().failures())

    def stats(self) -> dict[str, Any]:
        """Scrapy's, merged over the workers."""
        with translated():
            return self._source().stats()

    def logs(self) -> Iterator[str]:
        """The lines of the workers' logs from the store, or else the last warnings and errors."""
        with translated():
            return each_translated(self._source().logs(follow=False, tail=None))

    def save_archive(self, path: str | PathLike[str], *, partial: bool = False) -> None:
        """As `.warc.gz` or `.wacz`. Raises `Incomplete` unless the archive is whole, or `partial`."""
        from ._runs import archives

        with translated():
            archives.save(self._source().archive(), Path(path), partial=partial)

    def response(self, url: str) -> Response:
        """The last that the archive has from this URL."""
        from ._runs import archives

        with translated():
            return archives.response(self._source().archive(), url)

    def fields(self) -> FieldReport:
        """The share of the items that fill each field, beside earlier runs, and the gates that it missed."""
        from ._changes.fields import field_report

        with translated():
            self._require_beginning()
            return field_report(self._target, self.number)

    def diff(self, old: int | None = None, *, key: Sequence[str] = (), ignore: Sequence[str] = ()) -> Diff:
        """How its items differ from those of run `old`, or of the run before it."""
        from ._changes.diffing import diff

        if isinstance(key, str) or isinstance(ignore, str):
            raise TypeError("key and ignore each take a list of fields, and not one string")
        if isinstance(old, Run):
            raise TypeError("old takes the number of a run, such as run.number")
        with translated():
            self._require_beginning()
            return diff(self._target, old, self.number, key, ignore)

    def accept(self) -> None:
        """Makes it a good run, and has the baseline of FLEET_MAX_DROP start from it."""
        with translated():
            self._source().accept()

    def delete(self) -> None:
        """With its items, for good. A run that is under way is refused."""
        with translated():
            self._require_beginning()
            self._target.delete(self.number)

    def _batches(self, partial: bool) -> Iterator[list[bytes]]:
        from ._runs.batches import batches, incomplete

        with translated():
            if not self._has_begun() and not self.outcome:
                if partial:
                    return iter(())
                raise incomplete(self.number, "the run has not begun")
            if not self.started_at and self.outcome and not partial:
                raise incomplete(self.number, f"the run failed ({self.reason})")
            return each_translated(
                batches(self._target.source(self.number), self._target.source, partial=partial)
            )

    def _source(self) -> "Source":
        self._require_beginning()
        return self._target.source(self.number)

    def _require_beginning(self) -> None:
        if not self._has_begun() and not self.outcome:
            raise Error(f"run {self.number} of {self._target.name} has not begun. Call wait() first.")

    def _has_begun(self) -> bool:
        """Until then, its number may yet turn out to be that of an older dataset."""
        return self.phase == "Damaged" or bool(self.started_at or self.refresh().started_at)

    def _take(self, info: RunInfo) -> None:
        self.number, self.phase, self.outcome = info.number, info.phase, info.outcome
        self.reason, self.message = info.reason, info.message
        self.page_count, self.item_count, self.failure_count = info.pages, info.items, info.failures
        self.started_at, self.ended_at = info.started_at, info.ended_at


def _loaded(decode: Callable[[bytes], Any], text: bytes) -> Any:
    try:
        return decode(text)
    except ValueError:  # Scrapy's JSON may hold NaN, or half of a surrogate pair.
        return json.loads(text)
