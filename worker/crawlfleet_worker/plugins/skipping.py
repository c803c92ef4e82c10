"""Gives scrapy-deltafetch and scrapy-crawl-once one database for the fleet, in place of a file on each disk.

Their own code still decides what is stored and what is skipped, so their meta keys and subclasses work.
"""

import sys
from collections.abc import Callable
from inspect import isawaitable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar
from weakref import WeakSet

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from crawlfleet_frontier.messages import Reply, Sync
from crawlfleet_frontier.records import Table
from crawlfleet_frontier.state import Outcome

from ..compat.components import components
from ..interface import Feature, FleetContext, InFlight
from ..runtime import eventloop
from ..settings.classes import descends, name_of
from ..settings.options import IS_LOCAL_RUN
from ..settings.skipping_plugins import CRAWL_ONCE, DELTAFETCH
from .database import Database, DatabaseFile
from .database_files import DbmFile, SqliteDictFile


class _SharedDatabase(Feature):
    runs_after = ("Export", "FailureList")

    _middleware: ClassVar[str]
    _opener: ClassVar[str]  # The name in the middleware's module through which it opens its file.

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._middlewares = [one for one in components(crawler) if descends(type(one), self._middleware)]
        if not self._middlewares:
            raise NotConfigured
        self._databases: dict[str, Database] = {}
        self._raised = WeakSet[Request]()
        for middleware in self._middlewares:
            crawler.signals.disconnect(middleware.spider_opened, signals.spider_opened)
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._spider_error, signals.spider_error)

    def after_sync(self, message: Sync, reply: Reply) -> None:
        for database in self._databases.values():
            database.acknowledge(message)

    def on_rollback(self) -> None:
        for database in self._databases.values():
            database.reopen()

    def on_page(self, inflight: InFlight) -> None:
        """A page whose item a pipeline or a limit has lost is left for `retry` or the next run."""
        has_lost_output = inflight.error and inflight.request not in self._raised
        for database in self._databases.values():
            if has_lost_output:
                database.discard(inflight)
            else:
                database.add_to_page(inflight)

    async def finish(self, outcome: Outcome) -> Outcome:
        """The Redis of `crawlfleet run` ends with the run, and so do the items that no feed has taken."""
        if self.settings.getbool(IS_LOCAL_RUN) and outcome.reason != "FeedFailed":
            for database in self._databases.values():
                await eventloop.in_thread(database.save_to_file)
        return outcome

    def _stand_in_for(self, opener: Any) -> object:
        raise NotImplementedError

    def _database(self, folder: str, file_name: str, file: DatabaseFile) -> Database:
        """`folder` is as the settings give it, since a project may lie elsewhere on each worker."""
        name = f"{folder}/{file_name}"
        if name not in self._databases:
            self._databases[name] = Database(self.fleet, Table(self.fleet.run, name), file)
        return self._databases[name]

    def _spider_opened(self) -> Deferred[None]:
        return self.fleet.spawn(self._open())

    async def _open(self) -> None:
        names = vars(sys.modules[self._middleware.rpartition(".")[0]])
        for middleware in self._middlewares:
            real = names[self._opener]
            names[self._opener] = self._stand_in_for(real)
            try:
                if isawaitable(result := middleware.spider_opened(self.spider)):
                    await result
            finally:
                names[self._opener] = real
            if isinstance(database := getattr(middleware, "db", None), Database):
                _ = database.initial_size
            else:
                name = name_of(type(middleware))
                self.fleet.warn(
                    f"database {name}",
                    f"{name} opens a database of its own. If that is a file, each worker has its own copy, "
                    "and a crash can lose items. Let the base class's spider_opened() open it, or use "
                    "FLEET_INCREMENTAL instead.",
                )

    def _spider_error(self, response: object) -> None:
        if (inflight := self.fleet.requests.find(response)) and inflight.request:
            self._raised.add(inflight.request)


class DeltaFetch(_SharedDatabase):
    _middleware, _opener = DELTAFETCH, "dbm"

    def _stand_in_for(self, opener: Any) -> object:
        def open_database(path: str, flag: str) -> Database:
            folder = str(self.settings.get("DELTAFETCH_DIR", "deltafetch"))
            database = self._database(folder, Path(path).name, DbmFile(path))
            database.resets = flag == "n"
            return database

        return SimpleNamespace(open=open_database)


class CrawlOnce(_SharedDatabase):
    _middleware, _opener = CRAWL_ONCE, "SqliteDict"

    def on_page(self, inflight: InFlight) -> None:
        """A start request that the middleware ignores is no failure."""
        super().on_page(inflight)
        result, request, middleware = inflight.result, inflight.request, self._middlewares[0]
        if not request or inflight.error or not (isinstance(result, Failure) and result.check(IgnoreRequest)):
            return
        if (
            request.meta.get("crawl_once", middleware.default)
            and middleware._get_key(request) in middleware.db
        ):
            inflight.page.failure, inflight.page.is_skipped = None, True

    def _stand_in_for(self, opener: Any) -> Callable[..., Database]:
        def open_database(filename: str, tablename: str, **_: object) -> Database:
            folder = str(self.settings.get("CRAWL_ONCE_PATH", "crawl_once"))
            database = self._database(
                folder, Path(filename).name, SqliteDictFile(filename, tablename, opener)
            )
            # The plugin's own way to start afresh is to delete the file.
            database.resets |= self.settings.getbool("CRAWL_ONCE_RESET")
            return database

        return open_database

    async def _open(self) -> None:
        await super()._open()
        assert self.crawler.stats
        for database in self._databases.values():  # A worker that joins late finds this run's records too.
            self.crawler.stats.set_value("crawl_once/initial", database.initial_size)
