"""A PostgreSQL table, written from the item log."""

import re
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import msgspec
from scrapy.crawler import Crawler

from crawlfleet_frontier.errors import Unreachable
from crawlfleet_frontier.items import StoredItem

from ..interface import FleetContext
from ..runtime import eventloop
from ..runtime.errors import FatalError, publishable
from ..runtime.retrying import call_redis
from ..serialization.item_keys import key_fields
from ..settings.options import Options, SettingsGroup
from ..settings.store import DATASET_NAME
from .reader import Destination, ItemsGone, Reader

if TYPE_CHECKING:
    from .postgres_table import Table

# With any other "@", libpq would take a part of the password for the host, and quote it in its errors.
_URL = re.compile(r"postgres(ql)?://([^@/]*@)?[^@\0]*")
_LONGEST_NAME = 63 - len("_cursors")  # In bytes. PostgreSQL would cut a longer one short.
_LEAST_PATIENCE_SECONDS = 3


class _Options(SettingsGroup, frozen=True):
    fleet_postgres_url: str | None = None
    fleet_postgres_table: str | None = None


class _Refusals(msgspec.Struct):
    """The cursor's note: the items that the table has refused."""

    count: int = 0
    first: int = 0
    last: int = 0
    cause: str = ""  # Of the first.

    def add(self, number: int, cause: str) -> None:
        if not self.count:
            self.first, self.cause = number, publishable(cause)
        if number > self.last:  # Or else it is being written again.
            self.count, self.last = self.count + 1, number


def tables_of(crawler: Crawler, fleet: FleetContext) -> list["Postgres"]:
    options = _Options.read(crawler.settings)
    url, table = options.fleet_postgres_url, options.fleet_postgres_table
    if not url:
        if table:
            raise FatalError("InvalidSettings", "FLEET_POSTGRES_TABLE is set: set FLEET_POSTGRES_URL too")
        return []
    if not find_spec("psycopg"):
        raise FatalError("InvalidSettings", "FLEET_POSTGRES_URL needs psycopg: install crawlfleet[postgres]")
    assert crawler.spider
    name = table.split(".") if table else [crawler.spider.name]
    if len(name) > 2 or not all(0 < len(part.encode()) <= _LONGEST_NAME for part in name):
        raise FatalError(
            "InvalidSettings",
            f"{'.'.join(name)!r} cannot name a PostgreSQL table. Set FLEET_POSTGRES_TABLE to TABLE or "
            f"SCHEMA.TABLE, with at most {_LONGEST_NAME} bytes in each part",
        )
    return [Postgres(crawler, fleet, url, name)]


class Postgres(Destination):
    """The cursor in Redis says what the table should hold, and a cursor in PostgreSQL says what it does.

    Each transaction locks the second, and only then asks Redis whether this worker still holds the first.
    So a leader that has been replaced either commits before its successor starts, or not at all. If the
    table is ahead, as after a lost reply or a rollback of Redis, the extra rows are taken back. If it is
    behind, as after a restore, the cursor in Redis goes back.
    """

    name, reason = "postgres", "PostgresFailed"

    def __init__(self, crawler: Crawler, fleet: FleetContext, url: str, name: list[str]) -> None:
        from .postgres_table import Table, is_readable  # psycopg is an extra.

        if not (_URL.fullmatch(url) and is_readable(url)):
            raise FatalError(
                "InvalidSettings",
                "FLEET_POSTGRES_URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only "
                "libpq's parameters. In a password, write @ as %40, / as %2F, % as %25 and a space as %20",
            )
        self._fleet, self.title = fleet, f"The PostgreSQL table {'.'.join(name)}"
        self._crawl = crawler.settings[DATASET_NAME] or fleet.run.crawl
        patience = max(Options.read(crawler.settings).fleet_lease_seconds, _LEAST_PATIENCE_SECONDS)
        self._new_table = partial(Table, url, name, key_fields(crawler.settings), patience)

    async def check(self) -> None:
        from .postgres_table import may_be_wrong_host

        try:
            (await eventloop.in_thread(self._new_table)).close()
        except Exception as error:
            is_wrong_host = (
                may_be_wrong_host(error) and not (await call_redis(self._fleet.run.snapshot)).state.pages
            )
            if is_wrong_host or not self.is_outage(error):
                raise FatalError("InvalidSettings", f"{self.title} cannot be written: {error}") from None

    async def drain(self, reader: Reader) -> None:
        table = await self._open()
        try:
            while not await self._copy(table, reader):
                self._fleet.warn(
                    "postgres behind",
                    f"{self.title} lacked rows that this run had written, as after a restore from a backup. "
                    "The run writes again those whose items it still has, but not the rows of other runs.",
                )
        except ItemsGone:  # Its own words do not fit a table that has lost rows.
            raise ItemsGone(
                f"it has the first {reader.cursor.position:,} items, and the next have left Redis"
            ) from None
        finally:
            table.close()
        if (refusals := _refusals(reader)).count:
            self.problem = (
                f"{self.title} refused {refusals.count:,} of the run's items, and has the others. "
                f"The first was item {refusals.first:,}: {refusals.cause}"
            )

    def is_outage(self, error: Exception) -> bool:
        from .postgres_table import is_outage

        return isinstance(error, Unreachable) or is_outage(error)

    async def _open(self) -> "Table":
        try:
            return await eventloop.in_thread(self._new_table)
        except Exception as error:
            self._fleet.warn(
                "postgres away" if self.is_outage(error) else "postgres unusable",
                publishable(f"{self.title} could not be opened, so items had to wait for it: {error}"),
            )
            raise

    async def _copy(self, table: "Table", reader: Reader) -> bool:
        """False if the cursor had to go back."""
        if not await self._write(table, reader, reader.cursor.position, ()):
            return False
        async for piece in reader.pieces():
            if piece and not await self._write(table, reader, piece[0].number - 1, piece):
                return False
        return True

    async def _write(self, table: "Table", reader: Reader, after: int, piece: Sequence[StoredItem]) -> bool:
        from .postgres_table import Behind, Source

        run, refusals = self._fleet.run, _refusals(reader)
        # A run's number would come again in a new Redis. Its start does not.
        state = self._fleet.state
        source = Source(self._crawl, run.number, f"{state.began_as or run.crawl}/{state.started_at}")
        try:
            refused = await eventloop.in_thread(
                partial(table.write, source, after, piece, fence=reader.cursor.refresh)
            )
        except Behind as behind:
            await reader.move(
                behind.position, reader.cursor.note if refusals.first <= behind.position else b""
            )
            return False
        for number, cause in refused:
            refusals.add(number, cause)
        if refused:
            self._fleet.warn(
                "postgres refusal",
                f"{self.title} refused item {refusals.first:,}, so the run will fail: {refusals.cause}",
            )
        await reader.move(after + len(piece), msgspec.json.encode(refusals) if refusals.count else b"")
        return True


def _refusals(reader: Reader) -> _Refusals:
    return msgspec.json.decode(reader.cursor.note or b"{}", type=_Refusals)
