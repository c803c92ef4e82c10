"""The latest run of every crawl in a Redis, in a store, or in both."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from crawlfleet_frontier import runs, server
from crawlfleet_frontier.errors import StateLost
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import State
from crawlfleet_store.errors import StoreError

from .._errors import Error
from .._records import Overview, RunInfo
from .._runs.live import FindStore, diagnosed, live_info
from .._runs.stored import latest_info
from .._wording import Notify
from . import operated
from .places import Chunk, chunk_sizes
from .redis import RedisTarget

_PARALLEL_READS = 8


class LatestRuns:
    """For one reading of the list. It opens each store once, and does not ask again one that has failed."""

    def __init__(
        self,
        connect: Callable[[], server.Client] | None,
        store_url: str | None,
        open_store: FindStore,
        notify: Notify,
        *,
        with_causes: bool,
    ) -> None:
        self._connect, self._store_url, self._open_store = connect, store_url, cache(open_store)
        self._notify, self._with_causes = notify, with_causes
        self._faults: dict[str, Exception] = {}

    def chunks(self, namespace: str | None) -> Iterator[Chunk]:
        in_store = self._open_store(self._store_url).crawls() if self._store_url else []
        listed = operated.listed_names(self._connect(), namespace) if self._connect else {}
        in_redis = {name: crawl for crawl, name in listed.items()}
        unread, sizes = sorted({*in_store, *in_redis}), chunk_sizes()
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            while unread:
                names, unread = unread[: (size := next(sizes))], unread[size:]
                kept = [self._kept(in_redis[name]) if name in in_redis else None for name in names]
                stored = list(pool.map(self._stored, names, (one[1] if one else None for one in kept)))
                infos = zip(names, map(self._chosen, kept, stored), strict=True)
                yield Chunk([Overview(name, info) for name, info in infos if info], len(unread))

    def _kept(self, crawl: str) -> tuple[Run, State] | None:
        assert self._connect
        run = Run(client := self._connect(), crawl, max(runs.numbers(client, crawl), default=0))
        with suppress(StateLost):  # It is being deleted.
            return run, run.snapshot().state
        return None

    def _stored(self, name: str, state: State | None) -> RunInfo | None:
        """A store that only Redis names may be out of the caller's reach, which does not end the list."""
        if self._store_url:
            return latest_info(self._open_store(self._store_url), name)
        if state and state.is_sealed and state.store and state.store not in self._faults:
            try:
                return latest_info(self._open_store(state.store), name)
            except StoreError as error:
                self._faults[state.store] = error
        return None

    def _chosen(self, kept: tuple[Run, State] | None, stored: RunInfo | None) -> RunInfo | None:
        if not kept:
            return stored
        run, state = kept
        live = live_info(run.number, state)
        if state.is_sealed and stored and (stored.number, stored.started_at) == (run.number, live.started_at):
            return stored
        with suppress(StateLost):
            url = self._store_url or state.store
            if info := self._reconciled(run, live, url) if url and state.outcome else live:
                latest = Run(run.client, run.crawl, info.number)
                return diagnosed(latest, info) if self._with_causes else info
        return stored

    def _reconciled(self, run: Run, live: RunInfo, url: str) -> RunInfo | None:
        """For a run that has ended. Redis is not told when the store deletes it, or gets a later one."""
        if not (fault := self._faults.get(url)):
            target = RedisTarget(
                lambda: run.client, run.crawl, self._store_url, self._open_store, self._notify
            )
            try:
                return target.latest_info()
            except StoreError as error:
                fault = self._faults[url] = error
            except Error as error:
                fault = error
        self._notify(f"{run.crawl} is listed as Redis has it: {fault}")
        return live
