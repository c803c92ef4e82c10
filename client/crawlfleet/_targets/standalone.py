"""The crawls of a Redis, of a store, or of both."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial

from crawlfleet_frontier import runs, server
from crawlfleet_frontier.errors import StateLost
from crawlfleet_frontier.run import Run
from crawlfleet_store.bucket import variables_in_environment
from crawlfleet_store.errors import StoreError
from crawlfleet_store.store import Store, open_store

from .._errors import Error
from .._records import CrawlSummary, Overview, RunInfo
from .._runs.live import diagnosed, live_info
from .._runs.stored import latest_info
from .._wording import Notify
from . import operated
from .base import Target
from .places import Place
from .redis import RedisTarget
from .store import StoreTarget

_PARALLEL_READS = 8
_PLAIN_REDIS_URL = re.compile(r"rediss?://(?:[^?]*@)?([\w.\[\]:-]+:\d+|[\w.-]+)(/\d*)?")
_NEEDS_REDIS = (
    "a store alone can only be read, and this needs the crawl's Redis. Give --redis-url, or use the cluster."
)


class Standalone(Place):
    def __init__(
        self, redis_url: str | None, store_url: str | None, notify: Notify, namespace: str | None = None
    ) -> None:
        self._namespace = namespace
        self._redis_url, self._store_url, self._notify = redis_url, store_url, notify
        self._client: server.Client | None = None
        self._open_bucket = cache(lambda url: open_store(url, variables_in_environment()))
        parts = [] if redis_url is None else [_title_of(redis_url)]
        if store_url is not None:
            parts.append(self._open_store(store_url).url)
        self.title = " and ".join(parts)

    def target(self, name: str) -> Target:
        if self._redis_url is None:
            return StoreTarget(self._open_store(self._store_url), name, _NEEDS_REDIS)
        return RedisTarget(
            self._redis, name, self._store_url, self._open_store, self._notify, self._namespace
        )

    def crawls(self, selector: str | None = None) -> list[CrawlSummary]:
        if selector:
            raise Error("only the Crawls of a cluster have labels to select by. Give a crawl's name.")
        return [
            CrawlSummary(name, info.phase, info.number, info.items, info.started_at, info.outcome)
            for name, info in self._latest()
        ]

    def overviews(self) -> list[Overview]:
        return [Overview(name, info) for name, info in self._latest(with_causes=True)]

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _open_store(self, url: str | None) -> Store:
        """A folder is opened each time, or one that has gone since would look like an empty store."""
        assert url is not None
        return self._open_bucket(url) if "://" in url and not url.startswith("file:") else open_store(url)

    def _redis(self) -> server.Client:
        assert self._redis_url is not None
        self._client = self._client or server.connect(self._redis_url)
        return self._client

    def _latest(self, *, with_causes: bool = False) -> list[tuple[str, RunInfo]]:
        latest = self._latest_stored() if self._store_url else {}
        latest |= self._latest_in_redis(with_causes) if self._redis_url is not None else {}
        return sorted(latest.items())

    def _latest_in_redis(self, with_causes: bool) -> dict[str, RunInfo]:
        latest, faults = {}, dict[str, Exception]()
        for crawl, name in operated.listed_names(self._redis(), self._namespace).items():
            with suppress(StateLost):  # It is being deleted.
                if info := self._latest_of(crawl, faults):
                    latest[name] = (
                        diagnosed(Run(self._redis(), crawl, info.number), info) if with_causes else info
                    )
        return latest

    def _latest_of(self, name: str, faults: dict[str, Exception]) -> RunInfo | None:
        """Redis is not told when the store deletes a run. With `faults`, each store is waited for once."""
        run = Run(self._redis(), name, max(runs.numbers(self._redis(), name), default=0))
        state = run.snapshot().state
        if not (url := self._store_url or state.store) or not state.outcome:
            return live_info(run.number, state)
        if not (fault := faults.get(url)):
            target = RedisTarget(self._redis, name, self._store_url, self._open_store, self._notify)
            try:
                return target.latest_info()
            except StoreError as error:
                fault = faults[url] = error
            except Error as error:
                fault = error
        self._notify(f"{name} is listed as Redis has it: {fault}")
        return live_info(run.number, state)

    def _latest_stored(self) -> dict[str, RunInfo]:
        names = (store := self._open_store(self._store_url)).crawls()
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            infos = pool.map(partial(latest_info, store), names)
            return {name: info for name, info in zip(names, infos, strict=True) if info}


def _title_of(redis_url: str) -> str:
    """A URL of any other form may hold a password in another place."""
    return f"Redis at {match[1]}" if (match := _PLAIN_REDIS_URL.fullmatch(redis_url)) else "Redis"
