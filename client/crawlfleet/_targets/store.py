"""A crawl that is known by its datasets alone."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import get_args

from crawlfleet_frontier.run import Run
from crawlfleet_store.store import Store

from .._errors import Error, NotFound
from .._progress.probe import Progress
from .._records import RunInfo
from .._runs.stored import StoredRun, latest_number, stored_infos, stored_run
from .._wording import listed
from .base import Action, Target


class StoreTarget(Target):
    """`refusal` says why nothing that needs Redis can be done."""

    def __init__(self, store: Store, name: str, refusal: str) -> None:
        self.name, self._store, self._refusal = name, store, refusal
        self._watched: int | None = None
        if not latest_number(store, name):
            names = get_close_matches(name, set(store.crawls()) - {name}, n=8, cutoff=0)
            raise NotFound(f'the store {store.url} has no crawl "{name}". {listed(names)}')

    def source(self, number: int | None = None) -> StoredRun:
        return stored_run(self._store, self.name, number)

    def store(self) -> Store:
        return self._store

    def history(self) -> list[RunInfo]:
        return list(stored_infos(self._store, self.name).values())

    def progress(self) -> Progress:
        self._watched = (run := self.source(self._watched)).number
        return stored_progress(run)

    def obstacles(self) -> dict[Action, str]:
        return dict.fromkeys(get_args(Action), self._refusal)

    def run(self) -> Run:
        raise Error(self._refusal)

    def rerun(self) -> Callable[[], RunInfo]:
        raise Error(self._refusal)


def stored_progress(run: StoredRun) -> Progress:
    info, summary = run.info(), run.summary()
    return Progress(
        info.phase,
        info.reason,
        info.message,
        info.number,
        pages=info.pages,
        items=info.items,
        failures=info.failures,
        summary=summary,
    )
