"""The list of all crawls. Thousands take seconds to read, so a page gets the last one meanwhile.

While there is no last one, a page gets the crawls that have been read so far.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from flask import Flask

from crawlfleet import Error, Unavailable
from crawlfleet._records import Overview, ProjectOverview, RunInfo

from .context import notices, notify, open_target, place

T = TypeVar("T")

_PATIENCE_SECONDS = 0.3
_REST = 4  # Between two readings, as a multiple of the time that the last took.
_MAX_REST_SECONDS = 30
_PARALLEL_READS = 4
_SHOWN_NOTICES = 3


@dataclass(frozen=True)
class Snapshot:
    crawls: list[Overview]
    projects: list[ProjectOverview]
    notices: list[str]
    read_at: datetime
    remaining: int | None = 0  # The crawls that are yet to be read. None if there are some, but no count.

    @property
    def is_whole(self) -> bool:
        return self.remaining == 0


class Listing:
    """It reads only while a page asks."""

    def __init__(self, app: Flask) -> None:
        self._app, self._lock, self._readers = app, threading.Lock(), threading.Semaphore(_PARALLEL_READS)
        self._last: Future[Snapshot] | None = None
        self._next: Future[Snapshot] | None = None
        self._so_far: Snapshot | None = None
        self._has_begun = threading.Event()  # The first reading has given something.
        self._started_at = self._due_at = 0.0
        self._histories: dict[str, tuple[object, Future[list[RunInfo]]]] = {}

    def prefetch(self) -> Future[Snapshot]:
        with self._lock:
            if not self._next or (self._next.done() and time.monotonic() >= self._due_at):
                self._so_far, self._started_at = None, time.monotonic()
                self._last, self._next = self._next, self._in_background(self._read)
            return self._next

    def snapshot(self) -> Snapshot | None:
        """None until some crawls have been read. It raises what the last reading has raised."""
        reading = self.prefetch()
        if self._last:
            wait([reading], max(0, self._started_at + _PATIENCE_SECONDS - time.monotonic()))
        elif not reading.done():
            self._has_begun.wait(_PATIENCE_SECONDS)
        if reading.done():
            found = reading.result()
        elif (so_far := self._so_far) and (not self._last or self._last.exception()):
            found = so_far
        elif self._last:
            found = self._last.result()
        else:
            return None
        for notice in found.notices[:_SHOWN_NOTICES]:
            notify(notice)
        return found

    def with_runs(self, crawls: Sequence[Overview]) -> list[Overview]:
        """Outside a cluster, a crawl's earlier runs are read apart. Late ones come with the next page."""
        asked = {one.name: self._history(one) for one in crawls if one.latest.number > 1 and not one.runs}
        done = wait(asked.values(), _PATIENCE_SECONDS).done

        def completed(crawl: Overview) -> Overview:
            history = asked.get(crawl.name)
            known = history.result() if history and history in done and not history.exception() else []
            earlier = (run for run in known if run.number < crawl.latest.number)
            return replace(crawl, runs=(*earlier, crawl.latest))

        return [crawl if crawl.runs or not crawl.latest.number else completed(crawl) for crawl in crawls]

    def _read(self) -> Snapshot:
        read_at, projects, crawls = datetime.now(UTC), _projects(), list[Overview]()
        for chunk in place().overviews():
            if crawls := crawls + chunk.crawls:
                self._so_far = Snapshot(crawls, projects, notices(), read_at, chunk.remaining)
                self._has_begun.set()
        now = time.monotonic()
        self._due_at = now + min(_REST * (now - self._started_at), _MAX_REST_SECONDS)
        return Snapshot(crawls, projects, notices(), read_at)

    def _history(self, crawl: Overview) -> Future[list[RunInfo]]:
        version = crawl.latest.number, crawl.latest.started_at, crawl.latest.outcome
        known, history = self._histories.get(crawl.name, (None, None))
        if not history or known != version or (history.done() and history.exception()):
            history = self._in_background(partial(self._read_history, crawl.name))
            self._histories[crawl.name] = version, history
        return history

    def _read_history(self, name: str) -> list[RunInfo]:
        with self._readers:
            return open_target(name).history()

    def _in_background(self, read: Callable[[], T]) -> Future[T]:
        """An executor's threads would hold up Ctrl-C for as long as a server takes to time out."""
        future = Future[T]()

        def run() -> None:
            with self._app.app_context():
                try:
                    future.set_result(read())
                except Exception as error:
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future


def _projects() -> list[ProjectOverview]:
    try:
        return place().projects()
    except Unavailable:
        raise
    except Error as error:
        notify(f"The projects are not listed, because {error}")
        return []
