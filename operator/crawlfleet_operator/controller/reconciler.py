"""The task that looks after one Crawl. Each has its own, so a broken one delays no other."""

import asyncio
import dataclasses
import logging
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic

from msgspec.structs import replace

from ..actions import leader, lost_workers, publish
from ..actions.apply import apply
from ..actions.store_runner import StoreRunner
from ..children import children
from ..config import Config
from ..crawl import PLURAL, Object
from ..kube.api import Api, ApiError, Conflict
from ..kube.cache import ObjectCache
from ..observation.observe import is_restored, observe
from ..observation.run_reader import RunReader
from ..observed import Observed, StoreAccess
from ..policy import events, own_faults, requeue, runs
from ..policy.decide import decide
from ..resource import Crawl, Metadata, read_crawl
from ..status import Trouble
from .membership import Membership
from .shared import Shared

logger = logging.getLogger(__name__)

_SHORTEST_GAP_SECONDS = 0.2  # Lets a burst of watch events pass.
_AFTER_ERROR_SECONDS = 3


class Reconciler:
    def __init__(self, metadata: Metadata, api: Api, shared: Shared, config: Config) -> None:
        self.metadata, self.run_reader = metadata, RunReader()
        self.crawl: Crawl | None = None
        self.due_at = monotonic()  # When it should next have ticked.
        self.reconciles, self.reconcile_seconds, self.errors = 0, 0.0, 0
        self._api, self._shared, self._config = api, shared, config
        self._cache, self._woken = ObjectCache(api, metadata), asyncio.Event()
        self.membership = Membership(metadata, shared.projects, self._woken.set)
        self._store_runner = StoreRunner(metadata, shared.store_checks, shared.seal_slots, self._woken.set)
        self._watched_version = ""
        self._surplus_since: float | None = None
        self._refusal: Trouble | None = None
        self._failing_since: float | None = None

    def crawl_changed(self, version: str) -> None:
        self._watched_version = version
        if not self.crawl or version != self.crawl.metadata.resource_version:
            self._woken.set()

    def child_changed(self, plural: str) -> None:
        self._cache.invalidate(plural)
        self._woken.set()

    async def run(self) -> None:
        """Returns when the Crawl is gone."""
        try:
            while (delay := await self._tick()) is not None:
                self.due_at = monotonic() + delay
                await asyncio.sleep(_SHORTEST_GAP_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), delay - _SHORTEST_GAP_SECONDS)
                self._woken.clear()
        finally:
            self.run_reader.close()
            self._store_runner.close()
            self.membership.note(None, {})

    async def _tick(self) -> float | None:
        started, place = monotonic(), f"{self.metadata.namespace}/{self.metadata.name}"
        try:
            crawl, now = await self._read(), datetime.now(UTC).replace(microsecond=0)
            crawl = crawl and await self._note_restore(crawl)
            crawl = crawl and await self._follow_project(crawl, now)
            delay = await self._reconcile(crawl, now) if crawl else None
            self._failing_since = None
            return delay
        except Conflict:
            self._watched_version = "unknown"
            return 0
        except Exception as error:
            logger.warning("%s: %s", place, error, exc_info=not isinstance(error, ApiError))
            self._watched_version, self.errors = "unknown", self.errors + 1
            await self._tell_fault(error)
            return _AFTER_ERROR_SECONDS
        finally:
            self.reconciles += 1
            self.reconcile_seconds += monotonic() - started

    async def _tell_fault(self, error: Exception) -> None:
        """Or the last status would stand, and say that all is well."""
        self._failing_since = self._failing_since or monotonic()
        if not (crawl := self.crawl) or monotonic() - self._failing_since < own_faults.PATIENCE_SECONDS:
            return
        # Any other error's text might hold a password.
        cause = str(error) if isinstance(error, ApiError) else f"it has logged a {type(error).__name__}."
        now = datetime.now(UTC).replace(microsecond=0)
        if (status := own_faults.with_fault(crawl.status, cause, now)) != crawl.status:
            with suppress(ApiError):
                await publish.status(self._api, crawl, status)
                for event in events.of_change(crawl.status, status):
                    await publish.event(self._api, crawl, event, now)

    async def _note_restore(self, crawl: Crawl) -> Crawl | None:
        """It is in the status before the children, which are its only sign, are taken over."""
        status = crawl.status
        if status.observed_generation < 0 and not status.restoring and await is_restored(crawl, self._cache):
            self._keep(await publish.status(self._api, crawl, replace(status, restoring=True)))
        return self.crawl

    async def _follow_project(self, crawl: Crawl, now: datetime) -> Crawl | None:
        """A turn is in the status before any pod is made for it."""
        if (status := await self.membership.next_status(crawl, now)) != crawl.status:
            for event in events.of_change(crawl.status, status):
                await publish.event(self._api, crawl, event, now)
            self._keep(await publish.status(self._api, crawl, status))
            self._cache.invalidate()
        return self.crawl

    async def _reconcile(self, crawl: Crawl, now: datetime) -> float | None:
        """Returns the seconds until the next time."""
        if crawl.spec.project and crawl.status.inherited is None and not crawl.status.run:
            return requeue.IDLE_SECONDS  # Its project wakes it, once there is one.
        observed = await self._observe(crawl, now)
        plan = decide(crawl, observed, self._surplus_since, now)
        if plan.ending:
            is_recorded = await asyncio.to_thread(self.run_reader.end, crawl, plan.ending)
            if is_recorded:
                return 0  # The next reconcile reads the run's last counts.
        self._surplus_since, planned = plan.surplus_since, replace(crawl, status=plan.status)
        if plan.status.run != crawl.status.run:
            self._cache.invalidate()  # A new run starts from the code as it is now.

        if crawl.spec.redis.url_from and observed.state:
            await self._shared.purger.register(crawl.metadata, observed.access)
        if crawl.status.store or plan.status.store:
            await self._shared.dataset_purger.register(planned, observed.store)
        if observed.state and observed.state.leader and observed.pods.running > 1:
            await leader.mark(self._api, self._cache, observed.state.leader)
        await lost_workers.replace(self._api, self._cache, planned, observed.pods.lost, now)
        wanted = None if crawl.is_dormant else children(planned, observed, self._config)
        self._refusal = await apply(self._api, self._cache, wanted) if wanted else None
        for event in plan.events:
            await publish.event(self._api, planned, event, now)
        if plan.status != crawl.status:
            self._keep(await publish.status(self._api, crawl, plan.status))
        self._failing_since = None  # The status is true, whatever fails below.
        if not self._shared.dataset_purger.is_deleting(crawl.metadata):
            self._store_runner.follow(plan.store_task, observed)

        expires_at = runs.expires_at(crawl.spec, plan.status)
        if self.crawl and expires_at and expires_at <= now:
            version = self.crawl.metadata.resource_version
            await self._api.delete(PLURAL, crawl.metadata.name, resourceVersion=version)
            return None
        if crawl.is_dormant and not planned.is_dormant:
            return 0
        is_troubled = bool(self._refusal or observed.unreadable)
        delay = requeue.after_seconds(
            planned, now, is_troubled=is_troubled, has_store_task=bool(plan.store_task)
        )
        if delay > requeue.cache_seconds(plan.status):
            self._cache.invalidate()
        return delay

    async def _observe(self, crawl: Crawl, now: datetime) -> Observed:
        self._cache.expire(requeue.cache_seconds(crawl.status))
        result = self._store_runner.result  # Taken first, so that the run is read as the task left it.
        observed = await observe(crawl, self._cache, self.run_reader, self._config, now)
        store, queue = await self._store_access(crawl), self.membership.view(crawl.status)
        return dataclasses.replace(
            observed, refusal=self._refusal, store=store, store_result=result, queue=queue
        )

    async def _store_access(self, crawl: Crawl) -> StoreAccess:
        store, namespace = crawl.status.store, crawl.metadata.namespace
        return (
            await self._shared.store_access(namespace, store.place, self._cache) if store else StoreAccess()
        )

    async def _read(self) -> Crawl | None:
        """A watch may tell of an older version than the one in hand, so it is only a hint."""
        held = self.crawl and self.crawl.metadata.resource_version
        if not held or self._watched_version not in ("", held):
            self._watched_version = ""
            self._keep(await self._api.get(PLURAL, self.metadata.name))
            if self.crawl and self.crawl.metadata.resource_version != held:
                self._cache.invalidate()
        return self.crawl

    def _keep(self, body: Object | None) -> None:
        if body and "project" not in body["spec"]:  # Even if it cannot be read, no queue is to wait for it.
            self.membership.note(None, {})
        crawl = read_crawl(body) if body else None
        is_ours = crawl and crawl.metadata.uid == self.metadata.uid and not crawl.metadata.deletion_timestamp
        self.crawl = crawl if is_ours else None
        self.membership.note(self.crawl, body["spec"] if body else {})
