"""A feature: a part of the worker that plugs into the core through hooks. `features.py` lists them."""

from dataclasses import dataclass
from typing import Any, ClassVar

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.settings import Settings

from crawlfleet_frontier.messages import Child, Item, Reply, RunSettings, Sync
from crawlfleet_frontier.state import Outcome

from .context import FleetContext
from .inflight import InFlight

EVERY_OTHER = ("*",)


@dataclass(slots=True)
class Leadership:
    """One period as the leader. It also ends when Redis has lost writes, and a new one may follow."""

    holds: bool = True


class Unfinished(Exception):
    """`finish` was cut short, because its worker is quitting or may no longer be the leader."""


class Feature:
    """Each worker makes one of each feature, and calls the hooks below in the order in which they stand.

    Raise `NotConfigured` in `__init__` to stay out, and `FatalError` anywhere to end the worker.
    """

    # Class names of other features, or `EVERY_OTHER`. Each hook is called in an order that keeps to them.
    runs_after: ClassVar[tuple[str, ...]] = ()
    runs_before: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def update_settings(cls, settings: Settings) -> None:
        """Runs before Scrapy builds its components."""

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        """Runs once Scrapy has built its components, and before `spider_opened`."""
        assert crawler.spider
        self.crawler, self.spider, self.settings = crawler, crawler.spider, crawler.settings
        self.fleet = fleet

    async def before_join(self) -> None:
        """The run exists, and this worker has changed nothing in it."""

    def on_join(self, run_settings: RunSettings) -> None:
        """May change the settings that Redis applies for the fleet."""

    def before_sync(self, message: Sync) -> None:
        """May add to the message. It may never arrive: `after_sync` tells that it did."""

    def after_sync(self, message: Sync, reply: Reply) -> None:
        """Runs before the reply's requests start. The first call comes before `spider_opened`."""

    def on_rollback(self) -> None:
        """Redis may have lost writes that it acknowledged. Every shared value is about to be read again."""

    def admits(self, source: InFlight, request: Request) -> bool:
        """False keeps a request from being fetched: one that is leased, or a new one that `source` gives."""
        return True

    def on_request(self, inflight: InFlight) -> None:
        """The engine is about to be handed the request."""

    def on_child(self, parent: InFlight, request: Request, child: Child) -> None:
        """May change how a new request is queued."""

    def on_item(self, source: InFlight, item: Any, stored: Item) -> None:
        """May change how an item is stored."""

    def on_page(self, inflight: InFlight) -> None:
        """The request's callback and pipelines are done. What this adds to its page commits with it.

        It also runs where no response reached the spider, and `inflight.page.status` is then None: for a
        failed download, a redirect or a retry, and for a seed or the output of `start()` or a signal handler.
        """

    async def lead(self, leadership: Leadership) -> None:
        """Runs on the leader. It must stop writing once the leadership no longer holds."""

    async def on_drained(self) -> None:
        """Runs on every worker once its last page is committed, and before its pipelines close."""

    async def finish(self, outcome: Outcome) -> Outcome:
        """Runs on the last worker of a closing run, when all is committed; again if that worker dies."""
        return outcome

    async def before_spider_closed(self, *, ends_run: bool) -> None:
        """Runs on every worker. `ends_run` is true on the one that has run `finish`."""

    async def leave(self) -> None:
        """Runs on every worker after `spider_closed`, while the leader still waits for it."""

    async def after_leaving(self) -> None:
        """The worker is no longer in the run, and syncs no more."""
