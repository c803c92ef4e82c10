"""What can be asked of a crawl, wherever it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Literal

from crawlfleet_frontier.run import Run
from crawlfleet_store.errors import Damaged
from crawlfleet_store.store import Store

from .._errors import Error, NoSuchRun
from .._progress.probe import Progress
from .._records import Overview, RunInfo
from .._runs.source import Source

Action = Literal["pause", "rerun", "stop", "retry", "push"]  # What may pause may also resume.


class Target(ABC):
    """Where a method takes a run's number, None is the latest."""

    name: str
    waits_for_start = True  # Whether a reader waits for a Crawl that has only just been applied.

    # Reading

    @abstractmethod
    def source(self, number: int | None = None) -> Source: ...

    @abstractmethod
    def store(self) -> Store | None: ...

    @abstractmethod
    def history(self) -> list[RunInfo]:
        """Oldest first."""

    @abstractmethod
    def progress(self) -> Progress: ...

    def describe(self, number: int | None = None) -> RunInfo:
        return self.source(number).info()

    def overview(self) -> Overview:
        latest = self.describe()
        return Overview(self.name, latest, is_paused=latest.phase == "Suspended")

    def last_good(self) -> RunInfo:
        """A damaged run is not passed over, since it may be the one."""
        for info in reversed(self.history()):
            if info.phase == "Damaged":
                raise Error(info.message)
            if info.is_good:
                return info
        raise NoSuchRun(f"{self.name} has no good run. `crawlfleet runs {self.name}` says how each ended.")

    def logs(self, *, follow: bool, tail: int | None) -> Iterator[str]:
        """Of the latest run."""
        return self.source().logs(follow=follow, tail=tail)

    # Changing

    @abstractmethod
    def obstacles(self) -> dict[Action, str]:
        """The actions that would be refused whatever the run's state, and why."""

    @abstractmethod
    def run(self) -> Run:
        """The latest that Redis has."""

    @abstractmethod
    def rerun(self) -> Callable[[], RunInfo]:
        """Returns a function that describes the new run."""

    def resting_run(self) -> int | None:
        """The number of the latest run, if it has ended and its Redis may be asleep."""
        return None

    def run_to_retry(self) -> Run | None:
        """None if it is known, without Redis, that there is nothing to retry."""
        return self.run()

    def set_paused(self, paused: bool) -> None:
        self.run().set_paused(paused)

    def wake(self) -> None:
        """Has whoever starts workers look at the run, which has just been changed."""
        return

    def reopened(self, run: Run) -> None:
        """As `wake`, for a run that may have ended and now has work again."""
        self.wake()

    def stopped(self, run: Run) -> None:
        """Sees to it that a run that has been stopped ends and is sealed, even if no worker does that."""
        self.wake()

    def stop_without_redis(self, *, at_once: bool) -> tuple[int, str] | None:
        """Asks for the end of a run that cannot be reached in Redis. Returns its number, and the cause."""
        return None

    def delete(self, number: int) -> None:
        try:
            self.source(number).delete()
        except Damaged:  # Its manifest is, or is missing.
            if not (store := self.store()):
                raise
            store.delete(self.name, number)
        self.wake()
