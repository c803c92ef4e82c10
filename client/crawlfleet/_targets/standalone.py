"""The crawls of a Redis, of a store, or of both."""

import re
from collections.abc import Iterator
from functools import cache

from crawlfleet_frontier import server
from crawlfleet_store.bucket import variables_in_environment
from crawlfleet_store.store import Store, open_store

from .._errors import Error
from .._records import CrawlSummary
from .._wording import Notify
from .base import Target
from .latest_runs import LatestRuns
from .places import Chunk, Place
from .redis import RedisTarget
from .store import StoreTarget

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
        chunks = self._latest(with_causes=False)
        latest = ((crawl.name, crawl.latest) for chunk in chunks for crawl in chunk.crawls)
        return [
            CrawlSummary(name, info.phase, info.number, info.items, info.started_at, info.outcome)
            for name, info in latest
        ]

    def overviews(self) -> Iterator[Chunk]:
        return self._latest(with_causes=True)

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

    def _latest(self, *, with_causes: bool) -> Iterator[Chunk]:
        connect = None if self._redis_url is None else self._redis
        latest = LatestRuns(connect, self._store_url, self._open_store, self._notify, with_causes=with_causes)
        return latest.chunks(self._namespace)


def _title_of(redis_url: str) -> str:
    """A URL of any other form may hold a password in another place."""
    return f"Redis at {match[1]}" if (match := _PLAIN_REDIS_URL.fullmatch(redis_url)) else "Redis"
