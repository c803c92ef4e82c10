"""One entry of `FEEDS`, written from the item log."""

import hashlib
import logging
import math
import os
from collections import deque
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from urllib.parse import urlparse

from msgspec import Struct, msgpack
from msgspec.structs import replace
from scrapy import signals
from scrapy.extensions import feedexport
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, FileFeedStorage, StdoutFeedStorage

from crawlfleet_frontier.completeness import name_beside
from crawlfleet_frontier.items import StoredItem

from ..compat import feeds
from ..compat.engine import Engine
from ..interface import FleetContext
from ..runtime import eventloop
from ..runtime.errors import FatalError
from .batch import Batch, Refusals
from .item_writer import ItemWriter
from .originals import OriginalItems
from .reader import Destination, ItemsGone, Reader
from .uris import FeedUris

logger = logging.getLogger(__name__)


class Plan(Struct, frozen=True):
    """The next file. It is noted in Redis before the file is stored, so every leader stores the same."""

    batch_id: int = 1
    last_item: int | None = None
    kept_bytes: int | None = None  # Of the file that it is appended to.
    refusals: Refusals = Refusals()  # In the files before it.


class _Refused(Exception):
    """The file would have replaced another, and its filter or exporter has refused an item."""


class Feed(Destination):
    reason = "FeedFailed"
    makes_room = False  # Its batches let items leave Redis.

    def __init__(self, fleet: FleetContext, exporter: FeedExporter, template: str, uris: FeedUris) -> None:
        from scrapy.exporters import JsonItemExporter, JsonLinesItemExporter  # They import pydantic.

        assert exporter.crawler.spider
        self._crawler, self._spider = exporter.crawler, exporter.crawler.spider
        self._fleet, self._exporter, self._template, self._uris = fleet, exporter, template, uris
        self._options = options = exporter.feeds[template]
        self._batch_size = int(options["batch_item_count"] or 0)
        self.name = hashlib.sha256(template.encode()).hexdigest()[:16]  # A URI may hold a password.
        self.title, self.follows = f"The feed {template}", self._batch_size > 0
        self.originals = OriginalItems(self._spider, fleet)
        self.needs_originals = bool(
            exporter.exporters[options["format"]] not in (JsonItemExporter, JsonLinesItemExporter)
            or any(options.get(name) for name in ("item_classes", "item_filter", "item_export_kwargs"))
        )
        self._writer = ItemWriter(fleet, self.title, self.originals)
        self._last_failed = 0  # A batch counts as failed once, however often it is tried.

    async def check(self) -> None:
        """Scrapy imports this one library only when it stores the file, after the whole crawl."""
        if self._exporter.storages.get(urlparse(self._template).scheme) is feedexport.GCSFeedStorage:
            try:
                import_module("google.cloud.storage")
            except ImportError:
                message = (
                    f"{self.title} needs the library google-cloud-storage, which this worker lacks. "
                    "Add it to your project's requirements or image."
                )
                raise FatalError("InvalidSettings", message) from None

    def prepare(self) -> None:
        """Raises while the URI cannot be filled in."""
        storage = self._new_slot(1).storage
        self.is_required = not isinstance(storage, FileFeedStorage) or _outlives_pod(Path(storage.path))
        self.is_durable = self.is_required and not isinstance(storage, StdoutFeedStorage)
        if not self.is_required:
            self.follows = False
            logger.warning(
                "%s is on the pod's own disk, which goes with the pod. The items stay in Redis for "
                "`crawlfleet items`. To keep the file, aim it at a mounted volume or at S3.",
                self.title,
            )

    async def drain(self, reader: Reader) -> None:
        """A file that lacks items is stored beside an earlier one, and not in its place."""
        if self._batch_size:
            await self._follow_predecessors(reader)
        if self._batch_size or not await eventloop.in_thread(self._replaces_a_file):
            await self._write(reader)
            return
        shortfall = reader.shortfall
        if not shortfall:
            try:
                await self._write(reader, replaces=True)
                return
            except _Refused:
                shortfall = "its filter or exporter refused some"
            except ItemsGone as error:
                shortfall = str(error)
                self.problem = f"{self.title} lacks items: {error}"
        uri = await self._write(reader, beside=True)
        self._fleet.warn(
            f"partial {self.name}",
            f"{self.title} may lack items: {shortfall}. So it replaces no file, and is saved as {uri}.",
        )

    async def _follow_predecessors(self, reader: Reader) -> None:
        """After a change of its URI, a feed goes on where the old one stopped, and reuses no batch's ID."""
        if not (predecessors := reader.cursor.predecessors):
            return
        position = min(position for position, _ in predecessors)
        plan = max((msgpack.decode(note, type=Plan) for _, note in predecessors), key=attrgetter("batch_id"))
        await reader.move(position, msgpack.encode(Plan(plan.batch_id, refusals=plan.refusals)))
        self._fleet.warn(
            f"moved {self.name}",
            f"{self.title} begins with batch {plan.batch_id}, because FEEDS changed during the run. The "
            f"first {position:,} items are in the files of the feed that it replaces.",
        )

    async def _write(self, reader: Reader, *, replaces: bool = False, beside: bool = False) -> str:
        """Returns the URI of the last file."""
        plan = msgpack.decode(reader.cursor.note, type=Plan) if reader.cursor.note else Plan()
        position, batch = reader.cursor.position, await self._new_batch(plan, beside=beside)
        try:
            if replaces:  # The file that it replaces may be the first part of the same crawl.
                async for piece in reader.earlier_pieces():
                    await eventloop.in_thread(partial(self._fill, batch, deque(piece), plan))
            async for piece in reader.pieces():
                waiting = deque(piece)
                while waiting:
                    position = await eventloop.in_thread(partial(self._fill, batch, waiting, plan))
                    if self._is_whole(batch, position, plan):
                        plan = await self._close(reader, batch, position, plan)
                        batch = await self._new_batch(plan)
                if not piece and self._must_make_room(reader, batch, position):
                    plan = await self._close(reader, batch, position, plan)
                    batch = await self._new_batch(plan)
            if (refusals := plan.refusals + batch.refusals).count and replaces:
                raise _Refused
            if position > reader.cursor.position or plan.batch_id == 1:
                await self._close(reader, batch, position, plan, is_last=True)
        finally:
            await eventloop.in_thread(batch.discard)
        if refusals.count:
            self.problem = (
                f"{self.title} lacks {refusals.count:,} of its items. The first is {refusals.first}"
            )
        return batch.slot.uri

    def _fill(self, batch: Batch, waiting: deque[StoredItem], plan: Plan) -> int:
        """Takes items until the batch is whole, and returns the number of the last."""
        while True:
            stored = waiting.popleft()
            self._writer.write(batch, stored)
            if not waiting or self._is_whole(batch, stored.number, plan):
                return stored.number

    def _is_whole(self, batch: Batch, position: int, plan: Plan) -> bool:
        return position == plan.last_item or 0 < self._batch_size <= batch.slot.itemcount

    def _must_make_room(self, reader: Reader, batch: Batch, position: int) -> bool:
        """In a full Redis a batch would never fill. Items that the filter refused need not wait for one."""
        cursor = reader.cursor
        return self.makes_room and position > cursor.position and (cursor.is_full or not batch.slot.itemcount)

    async def _close(
        self, reader: Reader, batch: Batch, position: int, plan: Plan, *, is_last: bool = False
    ) -> Plan:
        """Stores the batch, and returns the plan for the next."""
        if batch.slot.itemcount or (is_last and plan.batch_id == 1 and batch.slot.store_empty):
            kept_bytes = plan.kept_bytes
            if kept_bytes is None:
                # A batch file as new as the run is our own, from a plan that Redis lost.
                older_than = self._fleet.state.started_at / 1000 if self._batch_size else math.inf
                kept_bytes = await eventloop.in_thread(partial(batch.bytes_to_keep, older_than))
            last_item = position if self._batch_size and batch.slot.itemcount else None
            plan = replace(plan, last_item=last_item, kept_bytes=kept_bytes)
            await reader.move(reader.cursor.position, msgpack.encode(plan))
            await self._store(batch, kept_bytes)
            if last_item:
                plan = Plan(plan.batch_id + 1, refusals=plan.refusals)
        if self._batch_size:  # A feed in one file is written anew if the run is reopened.
            plan = replace(plan, refusals=plan.refusals + batch.refusals)
            await reader.move(position, msgpack.encode(plan))
        return plan

    async def _store(self, batch: Batch, kept_bytes: int) -> None:
        slot, stats = batch.slot, self._crawler.stats
        what = f"{slot.format} feed ({slot.itemcount} items) in: {slot.uri}"
        assert stats
        try:
            await batch.store(kept_bytes)
        except Exception:
            if slot.batch_id > self._last_failed:
                self._last_failed = slot.batch_id
                stats.inc_value(f"feedexport/failed_count/{type(slot.storage).__name__}")
                logger.exception("Error storing %s", what)
            raise
        stats.inc_value(f"feedexport/success_count/{type(slot.storage).__name__}")
        logger.info("Stored %s", what)
        await Engine(self._crawler).send_and_wait(signals.feed_slot_closed, slot=slot)

    async def _new_batch(self, plan: Plan, *, beside: bool = False) -> Batch:
        return await eventloop.in_thread(lambda: Batch(self._new_slot(plan.batch_id, beside=beside)))

    def _new_slot(self, batch_id: int, *, beside: bool = False) -> FeedSlot:
        uri = self._uris.fill_in(self._template, batch_id, self._options["uri_params"])
        if beside:
            uri = name_beside(uri, self._fleet.state)
        return feeds.new_slot(self._exporter, self._template, uri, batch_id)

    def _replaces_a_file(self) -> bool:
        """A remote file is taken to exist. What a project's own storage does cannot be known."""
        if "%(time)" in self._template or "%(batch_time)" in self._template:
            return False  # Only this run writes to it.
        storage = self._new_slot(1).storage
        if isinstance(storage, FileFeedStorage):
            return storage.write_mode == "wb" and Path(storage.path).is_file()
        if isinstance(storage, feedexport.FTPFeedStorage):
            return bool(storage.overwrite)
        return isinstance(storage, feedexport.S3FeedStorage | feedexport.GCSFeedStorage)


def _outlives_pod(path: Path) -> bool:
    """The operator lists a pod's lasting volumes. Outside Kubernetes every disk lasts."""
    volumes = os.environ.get("FLEET_VOLUMES", "/").split(":")
    return any(path.resolve().is_relative_to(Path(volume).resolve()) for volume in volumes if volume)
