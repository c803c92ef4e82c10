"""Stores a worker's warnings with the run."""

from contextlib import suppress
from functools import partial

from scrapy import signals
from scrapy.crawler import Crawler

from crawlfleet_frontier import warnings
from crawlfleet_frontier.errors import FrontierError
from crawlfleet_frontier.messages import Reply, Sync

from ..interface import Feature, FleetContext
from ..interface.signals import warned
from ..runtime import eventloop
from ..runtime.retrying import call_redis


class RunWarnings(Feature):
    """A warning travels with the next sync, so it is stored no later than the page that caused it."""

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._given, self._stored = fleet.warnings.given, 0
        crawler.signals.connect(self._store_last, signals.engine_stopped)
        crawler.signals.connect(self._warn, warned)

    def _warn(self, key: str, message: str) -> None:
        self.fleet.warn(key, message)

    def before_sync(self, message: Sync) -> None:
        message.warnings = self._given[self._stored :]

    def after_sync(self, message: Sync, reply: Reply) -> None:
        self._stored += len(message.warnings)

    def on_rollback(self) -> None:
        self._stored = 0

    async def leave(self) -> None:
        if self._given[self._stored :]:
            await call_redis(partial(warnings.write, self.fleet.run, self._given))

    async def _store_last(self) -> None:
        """A worker that has left the run does not wait for Redis."""
        if self._given[self._stored :]:
            with suppress(FrontierError):
                await eventloop.in_thread(partial(warnings.write, self.fleet.run, self._given))
