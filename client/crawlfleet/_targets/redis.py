"""A fleet that is known only by its Redis, and perhaps its store."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from crawlfleet_frontier import runs, server
from crawlfleet_frontier.errors import StateLost, Unreachable
from crawlfleet_frontier.run import Run
from crawlfleet_handover.sealing import seal_ended, unsealed
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.errors import Damaged, StoreError, Unavailable, Unsuitable
from crawlfleet_store.store import Store

from .._errors import Error, NoSuchRun, NotFound
from .._progress.probe import Probe, Progress
from .._records import Overview, RunInfo
from .._runs.live import FindStore, LiveRun, diagnosed, kept_run, live_infos
from .._runs.source import Source
from .._runs.stored import StoredRun, latest_info, latest_number, stored_infos, stored_run
from .._wording import Notify
from . import operated, stopping
from .base import Action, Target
from .store import stored_progress

_NO_RERUN = "without Kubernetes, start the workers again: once a run has ended they begin the next."


class RedisTarget(Target):
    """A `store_url` takes the place of the one that Redis names. `namespace` chooses among Crawls."""

    def __init__(
        self,
        connect: Callable[[], server.Client],
        name: str,
        store_url: str | None,
        open_store: FindStore,
        notify: Notify,
        namespace: str | None = None,
    ) -> None:
        self.name, self._connect, self._notify, self._namespace = name, connect, notify, namespace
        self._store_url, self._open_store = store_url, open_store
        self._watched: Probe | int | None = None
        if not store_url:
            self.run()

    @cached_property
    def _uid(self) -> str | None:
        """Of a Crawl that an operator runs. Its name replaces a given UID, since a store goes by names."""
        if entry := operated.find(self._connect(), self.name, self._namespace):
            self.name = entry.name
        return entry.uid if entry else None

    @property
    def _crawl(self) -> str:
        return self._uid or self.name

    def source(self, number: int | None = None) -> Source:
        """Only Redis knows that a retry has reopened the latest run, so it is asked where it can be."""
        try:
            wanted = self._latest_number() if number is None else number
            run = kept_run(self._connect(), self._crawl, self.name, wanted)
        except NotFound:
            if not (store := self.store()):
                raise
            return stored_run(store, self.name, number)
        except Unreachable:
            if not (sealed := self._sealed(number)):
                raise
            self._notify(f"Redis cannot be reached, so this is run {sealed.number} as the store has it")
            return sealed
        return self.live(run).or_stored()

    def live(self, run: Run) -> LiveRun:
        return LiveRun(run, self.name, self._find_store, self._notify)

    def store(self) -> Store | None:
        if self._store_url:
            return self._open_store(self._store_url)
        for number in reversed(runs.numbers(client := self._connect(), self._crawl)):
            with suppress(StateLost):  # It is being deleted.
                if url := Run(client, self._crawl, number).snapshot().state.store:
                    return self._open_store(url)
        return None

    def history(self) -> list[RunInfo]:
        infos = live_infos(self._connect(), self._crawl)  # First, so as not to miss a run that is sealed now.
        infos = (stored_infos(store, self.name) if (store := self.store()) else {}) | infos
        if not infos:
            self.run()
        return [infos[number] for number in sorted(infos)]

    def latest_info(self) -> RunInfo | None:
        """For a list, as `source` would tell it. None if every run has been deleted."""
        try:
            return self.source().info() if self._latest_number() else None
        except Damaged:
            return latest_info(store, self.name) if (store := self.store()) else None

    def describe(self, number: int | None = None) -> RunInfo:
        return (self._latest_to_watch() if number is None else self.source(number)).info()

    def progress(self) -> Progress:
        """It stays with the run that it saw first."""
        if self._watched is None:
            source = self._latest_to_watch()
            self._watched = Probe(source.run) if isinstance(source, LiveRun) else source.number
        if isinstance(self._watched, Probe):
            return self._watched.read()
        store = self.store()
        assert store
        return stored_progress(stored_run(store, self.name, self._watched))

    def overview(self) -> Overview:
        latest = (source := self._latest_to_watch()).info()
        shown = diagnosed(source.run, latest) if isinstance(source, LiveRun) else latest
        return Overview(self.name, shown, is_paused=latest.phase == "Suspended")

    def obstacles(self) -> dict[Action, str]:
        try:
            self._leave_to_operator()
        except Error as error:
            return {"pause": str(error), "rerun": str(error)}
        except Unreachable:  # The action itself will say so.
            pass
        return {"rerun": _NO_RERUN}

    def run(self) -> Run:
        if not (kept := runs.numbers(client := self._connect(), self._crawl)):
            raise NotFound(
                f'this Redis has no crawl "{self.name}". The name is FLEET_CRAWL, or else the spider\'s. '
                "In a cluster it is the Crawl's. `crawlfleet list` prints those that there are."
            )
        return Run(client, self._crawl, kept[-1])

    def rerun(self) -> Callable[[], RunInfo]:
        self._leave_to_operator()
        raise Error(_NO_RERUN)

    def set_paused(self, paused: bool) -> None:
        self._leave_to_operator()
        super().set_paused(paused)

    def run_to_retry(self) -> Run:
        try:
            self.live(run := self.run()).or_stored()
        except NoSuchRun:
            raise Error(
                f"the dataset of run {run.number} has been deleted, so the run cannot go on."
            ) from None
        return run

    def reopened(self, run: Run) -> None:
        if not self._uid and not run.snapshot().has_leader:
            self._notify(
                f"Start a worker as you did before, or run {run.number} will wait for one. "
                "Either `scrapy crawl` or `crawlfleet run --redis-url` joins it."
            )

    def stopped(self, run: Run) -> None:
        if self._uid:  # The operator ends and seals it.
            return
        stopping.supervise(run, self._notify)
        for ended in unsealed(run.client, run.crawl):
            if url := ended.snapshot().state.store:
                try:
                    seal_ended(ended, self._dataset_to_seal(ended, url))
                except (StoreError, Error) as error:
                    raise Error(
                        f"run {ended.number} has ended, but is not sealed: {str(error).rstrip('.')}. "
                        f"Redis keeps its items. With its store, `crawlfleet stop {self.name}` seals it."
                    ) from None

    def _leave_to_operator(self) -> None:
        if self._uid:
            raise Error(
                f"{self.name} is a Crawl in a cluster, and its operator follows the Crawl's spec, not Redis. "
                "Run this command without --redis-url."
            )

    def _dataset_to_seal(self, run: Run, url: str) -> Dataset:
        """In its own store, a dataset that is lost is made again. Any other store must have the run."""
        if (store := self._find_store(url)).url == url:
            return store.dataset(self.name, run.number)
        return self.live(run).stored(run.snapshot().state).dataset

    def _find_store(self, url: str) -> Store:
        return self._open_store(self._store_url or url)

    def _latest_number(self) -> int:
        """The store may have a later run than Redis, or have deleted Redis's latest. 0 if none is left."""
        state = (run := self.run()).snapshot().state
        url = self._store_url or (state.store if state.is_sealed else None)
        if state.phase != "done" or not url:
            return run.number
        stored = latest_number(store := self._open_store(url), self.name)
        # Without a tombstone, the run was not deleted: the store is another, or has lost it.
        if state.is_sealed and stored < run.number <= store.highest(self.name):
            return max([stored, *live_infos(run.client, run.crawl)])
        return max(stored, run.number)

    def _latest_to_watch(self) -> Source:
        """Redis tells how a run has ended even to a caller who cannot reach the store that it names."""
        if self._store_url:
            return self.source()
        run = self.run()
        with suppress(Unavailable, Unsuitable):
            if self._latest_number() != run.number:
                return self.source()
        return self.live(run)

    def _sealed(self, number: int | None) -> StoredRun | None:
        with suppress(NoSuchRun):
            if self._store_url:
                run = stored_run(self._open_store(self._store_url), self.name, number)
                return run if run.manifest.seal else None
        return None
