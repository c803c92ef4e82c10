"""Work that may outlast a request. The page shows how far it has come, and asks again."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, TypeVar

from flask import current_app

from crawlfleet import Unavailable
from crawlfleet._faults import translated
from crawlfleet._targets.base import Target

from .context import open_target
from .crawl_page import CrawlPage, request_name

T = TypeVar("T")
Report = Callable[[Any], None]  # Takes the work's progress. It may block, or raise to end the work.
Work = Callable[[Target, Report], T]

POLL_SECONDS = 0.2
_WAIT_SECONDS = 0.4  # For the result, before a request makes do with the progress.
_PAUSE_SECONDS = 3  # Without a page that asks, a search pauses after this, and any work ends after the next.
_ABANDON_SECONDS = 600
_FAULT_SECONDS = 30  # For which a fault is shown before the work is tried again.
_REPEAT_SECONDS = 15  # Within which the same work counts as a refresh of the page.
_MOST_TASKS = 4  # Of those that are kept, and of the others.


class _Abandoned(Exception):
    pass


class Task(Generic[T]):
    def __init__(self, work: Work[T], target: Target, *, is_kept: bool) -> None:
        self.is_kept, self.is_dropped, self.ended = is_kept, False, threading.Event()
        self.is_spent, self._steps = False, 0
        self._earlier: tuple[Any, Exception | None] = None, None  # The progress and fault of the last try.
        self.progress: Any = None
        self.result: T | None = None
        self.fault: Exception | None = None
        self.asked_at = self._ended_at = time.monotonic()
        threading.Thread(target=self._run, args=(work, target), daemon=True).start()

    @property
    def is_stale(self) -> bool:
        if not self.ended.is_set() or (self.is_kept and not self.fault):
            return False
        is_old = time.monotonic() - self._ended_at > _FAULT_SECONDS
        return self.is_spent or is_old or isinstance(self.fault, _Abandoned)

    def repeats(self, earlier: "Task[T]") -> None:
        if time.monotonic() - earlier.asked_at < _REPEAT_SECONDS:
            self._earlier = earlier.progress, earlier.fault

    def so_far(self) -> Any:
        """A server that is away may take long to fail. Until a new try moves, the last answer stands."""
        progress, fault = self._earlier
        if isinstance(fault, Unavailable) and self._steps < 2:  # A search reports once before it reads.
            raise Unavailable(str(fault))
        return self.progress if self._steps else progress

    def _run(self, work: Work[T], target: Target) -> None:
        try:
            with translated():
                self.result = work(target, self._report)
        except Exception as error:
            self.fault = error
        self._ended_at = time.monotonic()
        self.ended.set()

    def _report(self, progress: object) -> None:
        self.progress, self._steps = progress, self._steps + 1
        while not self.is_dropped and (idle := time.monotonic() - self.asked_at) < _ABANDON_SECONDS:
            if self.is_kept or idle < _PAUSE_SECONDS:
                return
            time.sleep(POLL_SECONDS)
        raise _Abandoned


class Tasks:
    def __init__(self) -> None:
        self._lock, self._tasks = threading.Lock(), dict[Hashable, Task[Any]]()

    def ask(self, key: Hashable, start: Callable[[], Task[T]]) -> tuple[T | None, Any]:
        with self._lock:
            if not (task := self._tasks.pop(key, None)) or task.is_stale:
                earlier, task = task, start()
                if earlier:
                    task.repeats(earlier)
            task.asked_at, self._tasks[key] = time.monotonic(), task
            alike = [name for name, one in self._tasks.items() if one.is_kept == task.is_kept]
            for name in alike[:-_MOST_TASKS]:
                self._tasks.pop(name).is_dropped = True
        if not task.ended.wait(_WAIT_SECONDS) or isinstance(task.fault, _Abandoned):
            return None, task.so_far()
        task.is_spent = isinstance(task.fault, Unavailable) or not (task.is_kept or task.fault)
        if task.fault:
            raise task.fault
        return task.result, task.progress


def in_background(
    page: CrawlPage, key: Hashable, work: Work[T], *, is_kept: bool = False
) -> tuple[T | None, Any]:
    """The result, or None so far, and the latest progress. Only a result that `is_kept` is given twice."""
    tasks: Tasks = current_app.config["TASKS"]
    name, target = request_name(), open_target(request_name())
    return tasks.ask(
        (name, page.run.number, page.run.started_at, key), lambda: Task(work, target, is_kept=is_kept)
    )


def searched(
    page: CrawlPage, key: Hashable, search: Callable[[Target], Iterator[T]]
) -> tuple[T | None, bool]:
    """What a search has found so far, and whether it goes on."""

    def work(target: Target, report: Report) -> bool:
        for found in search(target):
            report(found)
        return True

    is_done, found = in_background(page, key, work)
    return found, not is_done
