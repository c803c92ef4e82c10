"""A crawl, as Python's callers see it. What does the work is imported on use, to keep `import` quick."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ._faults import each_translated, translated
from ._records import Host, QueuedRequest
from ._run import Run
from ._wording import log

if TYPE_CHECKING:
    from ._targets.base import Target


class Crawl:
    """Each method does what the command of its name does."""

    name: str

    def __init__(self, target: "Target") -> None:
        self.name, self._target = target.name, target

    def __repr__(self) -> str:
        return f"<Crawl {self.name}>"

    def runs(self) -> list[Run]:
        """Those that are kept, oldest first."""
        with translated():
            return [Run(self._target, info) for info in self._target.history()]

    def run(self, number: int | None = None) -> Run:
        """By default, the latest."""
        with translated():
            return Run(self._target, self._target.describe(number))

    def last_good_run(self) -> Run:
        """The latest that succeeded and is whole, or that has been accepted."""
        with translated():
            return Run(self._target, self._target.last_good())

    def rerun(self) -> Run:
        """Asks for a new run, and returns it. It begins once the run under way has ended."""
        with translated():
            describe = self._target.rerun()
            return Run(self._target, describe(), describe)

    def push(self, urls: Iterable[str]) -> int:
        """Adds start URLs to the run under way, and returns how many."""
        from ._targets import steering

        if isinstance(urls, str):
            raise TypeError("push takes a list of URLs, and not one string")
        with translated():
            return steering.push(self._target, list(urls))

    def pause(self) -> None:
        with translated():
            self._target.set_paused(True)

    def resume(self) -> None:
        with translated():
            self._target.set_paused(False)

    def stop(self, *, force: bool = False) -> None:
        """Ends the run once its pages in flight are stored or, with `force`, at once as Failed."""
        from ._targets import steering

        with translated():
            steering.stop(self._target, log, force=force)

    def retry(self) -> int:
        """Queues the latest run's failures again, and returns how many. A run that has ended goes on."""
        from ._targets import steering

        with translated():
            return steering.retry(self._target, log, log)

    def queue(self, match: str | None = None) -> Iterator[QueuedRequest]:
        """The requests that wait, or those whose URLs have the regular expression `match`."""
        from ._queue.overview import requests
        from ._targets.queues import queue_of, stored_queue

        with translated():
            run = queue_of(self._target)
            return each_translated(requests(run, stored_queue(self._target, run), match))

    def hosts(self) -> list[Host]:
        """Those that have work, the longest queue first."""
        from ._queue.hosts import hosts
        from ._targets.queues import queue_of

        with translated():
            return hosts(queue_of(self._target), exact=True).rows

    def drop(self, regex: str) -> int:
        """Removes the queued requests that match, and returns how many. The run refuses later ones."""
        from ._targets import queues

        with translated():
            return queues.drop(self._target, regex, log, log)

    def undo_drop(self, regex: str) -> None:
        """Later requests that match are fetched again."""
        from ._targets import queues

        with translated():
            queues.undo_drop(self._target, regex)
