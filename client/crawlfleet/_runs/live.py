"""A run that Redis has. The items that have left Redis come from the store."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec.structs import astuple

from crawlfleet_frontier import completeness, failures, journal, runs, server, stats, summary, waits
from crawlfleet_frontier.errors import StateLost
from crawlfleet_frontier.items import LogReader, StoredItem
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import State, remark_on_drops
from crawlfleet_handover.attaching import time_of
from crawlfleet_handover.fields import checks, tally
from crawlfleet_handover.reading import items_after
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.errors import StoreError
from crawlfleet_store.fields import Checks, FieldSummary
from crawlfleet_store.logs import LogRecord
from crawlfleet_store.manifest import Manifest
from crawlfleet_store.store import Store

from .._errors import Error, NoSuchRun, NotFound
from .._progress.probe import diagnosis, phase_in
from .._records import Failure, RunInfo
from .._wording import Notify, listed
from .source import Items, Log, Piece, Source, log_line
from .stored import StoredItems, StoredRun, stored_run

# Opens the store that a run's state names by this URL.
FindStore = Callable[[str], Store]


def kept_run(client: server.Client, crawl: str, name: str, number: int) -> Run:
    if number not in (kept := runs.numbers(client, crawl)):
        raise NoSuchRun(f"Redis has no run {number} of {name}. {listed(kept)}")
    return Run(client, crawl, number)


def live_infos(client: server.Client, crawl: str) -> dict[int, RunInfo]:
    """Of the runs that are not sealed. For the others the store speaks, which may have deleted them."""
    infos = {}
    for number in runs.numbers(client, crawl):
        with suppress(StateLost):  # It is being deleted.
            if not (state := Run(client, crawl, number).snapshot().state).is_sealed:
                infos[number] = live_info(number, state)
    return infos


def live_info(number: int, state: State) -> RunInfo:
    outcome = None if state.awaits_seal else state.outcome
    return RunInfo(
        number,
        phase_in(state),
        outcome.reason if outcome else "",
        state.ending_message(outcome) if outcome else "",
        state.pages,
        state.items,
        state.failures,
        time_of(state.started_at),
        time_of(state.ended_at) if outcome and state.ended_at else None,
        is_good=outcome is not None and not completeness.shortfall(state),
    )


def diagnosed(run: Run, info: RunInfo) -> RunInfo:
    """With what holds the run up, if it is under way. In a cluster, the operator tells that."""
    if info.phase not in ("Running", "Finishing"):
        return info
    phase, reason, message = diagnosis(run, run.snapshot(), waits.read(run))
    return replace(info, phase=phase, reason=reason, message=message)


class LiveRun(Source):
    def __init__(self, run: Run, name: str, find_store: FindStore, notify: Notify) -> None:
        self.run, self.number = run, run.number
        self._name, self._find_store, self._notify = name, find_store, notify

    def or_stored(self) -> Source:
        """A sealed run is read from the store alone."""
        state = self.run.snapshot().state
        return self.stored(state) if state.is_sealed else self

    def stored(self, state: State) -> StoredRun:
        """For a state that names a store."""
        assert state.store
        found = stored_run(store := self._find_store(state.store), self._name, self.number)
        if not _is_same_run(found.manifest, state):
            raise Error(
                f"run {self.number} of {self._name} in {store.url} is not the run that Redis has, "
                f"whose store is {state.store}."
            )
        return found

    def info(self) -> RunInfo:
        return live_info(self.number, self.run.snapshot().state)

    def items(self, *, follow: bool = False, position: int = 0) -> Items:
        return _LiveItems(self.run, lambda state: self.stored(state).dataset, position)

    def failures(self) -> Iterator[Failure]:
        return (Failure(*astuple(failure)) for failure in failures.read(self.run))

    def remark_on_drops(self) -> str:
        return remark_on_drops(self.run.snapshot().state.drops_with_effect)

    def stats(self) -> dict[str, Any]:
        return stats.read(self.run)

    def summary(self) -> summary.Summary:
        return summary.read(self.run)

    def field_summary(self) -> FieldSummary:
        return tally.read(self.run)

    def checks(self) -> Checks:
        return checks.read(self.run, self.run.snapshot().state)

    def accept(self) -> None:
        why = "it is not sealed" if self.run.snapshot().state.store else "only a store keeps a baseline"
        raise Error(f"run {self.number} of {self._name} cannot be accepted: {why}.")

    def logs(self, *, follow: bool, tail: int | None) -> Iterator[str]:
        self._notify(f"The last warnings and errors of run {self.number}:")
        shown, count = 0, tail or journal.LENGTH
        while True:
            state = self.run.snapshot().state
            for entry in journal.read(self.run, count):
                if entry.number > shown:
                    yield log_line(entry.worker, time_of(entry.at), entry.level, entry.message)
                    shown = entry.number
            if not follow or state.phase == "done":
                break
            count = journal.LENGTH
            time.sleep(1)
        if state.error:
            yield f"{state.error.reason}: {state.error.message}"

    def log(self) -> Log:
        """Redis's short log also serves while the store is away, which it may well tell of."""
        state, fault = self.run.snapshot().state, None
        try:
            with suppress(NoSuchRun):
                if state.store and (stored := self.stored(state).log()).is_stored:
                    return stored
        except StoreError as error:
            fault = str(error)
        entries = journal.read(self.run)
        records = (LogRecord(time_of(one.at), one.worker, one.level, "", one.message) for one in entries)
        return Log(records, is_stored=False, fault=fault)

    def archive(self) -> Archive:
        if not (state := self.run.snapshot().state).store:
            raise NotFound(f"run {self.number} of {self._name} has no store, and so no archive.")
        return self.stored(state).archive()

    def delete(self) -> None:
        client, crawl = self.run.client, self.run.crawl
        if not self.info().outcome:
            raise under_way(self._name, self.number)
        latest = Run(client, crawl, max(runs.numbers(client, crawl), default=self.number))
        if (setup := latest.snapshot().state.setup) and setup.previous == self.number:
            raise Error(
                f"run {latest.number} is taking over the queue of run {self.number}. Try again later."
            )
        runs.delete(client, crawl, self.number)


def under_way(name: str, number: int) -> Error:
    return Error(f"run {number} of {name} is under way. End it first, with `crawlfleet stop {name}`.")


class _LiveItems(Items):
    """Goes over to the store once the run is sealed, since its Redis may then go to sleep."""

    def __init__(self, run: Run, find_dataset: Callable[[State], Dataset], position: int) -> None:
        self._log, self._find_dataset = LogReader(run, position, self._trimmed), find_dataset
        self._dataset: Dataset | None = None
        self._rest: StoredItems | None = None
        self._state = State()
        self._is_checked = False  # Whether the last reply vouched for all that has been read.

    def refresh(self) -> None:
        if not self._go_over():
            self._state = state = self._log.run.snapshot().state
            self.total, self.continues, self.has_store = state.items, state.continues, bool(state.store)

    def read(self) -> Piece:
        if rest := self._go_over():
            return rest.read()
        self._is_checked = False
        found = self._log.read(up_to=self.total)
        self._state, self._is_checked = self._log.state, isinstance(found, list)
        return [item.json for item in found] if isinstance(found, list) else found

    @property
    def position(self) -> int:
        return self._rest.position if self._rest else self._log.position

    @property
    def has_ended(self) -> bool:
        if self._rest:
            return self._rest.has_ended
        return self._log.state.phase == "done" and self._log.position == self._log.state.items

    @property
    def shortfall(self) -> str | None:
        return self._rest.shortfall if self._rest else completeness.shortfall(self._state)

    @property
    def started_at(self) -> int:
        return self._state.started_at

    def _go_over(self) -> StoredItems | None:
        if not self._rest and self._is_checked and self._log.state.is_sealed and not self.has_ended:
            dataset = self._own_dataset()
            if (manifest := dataset.manifest()) and manifest.seal:
                self._rest = StoredItems(dataset, manifest, self._log.position)
        return self._rest

    def _trimmed(self, position: int) -> list[StoredItem]:
        return items_after(self._own_dataset(), position) if self._log.state.store else []

    def _own_dataset(self) -> Dataset:
        self._dataset = self._dataset or self._find_dataset(self._log.state)
        return self._dataset


def _is_same_run(manifest: Manifest, state: State) -> bool:
    return manifest.started_at == time_of(state.started_at)
