"""The steps of a `StoreTask`. Every method blocks, and raises a `StoreError` or a `FrontierError`."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from crawlfleet_frontier.errors import StateLost
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.server import Client
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover import attaching, sealing
from crawlfleet_handover.fields import baseline
from crawlfleet_store import ownership
from crawlfleet_store.errors import Conflict, Damaged
from crawlfleet_store.manifest import Manifest
from crawlfleet_store.store import Store

from ..observed import StoreResult, StoreTask
from ..resource import Metadata
from ..status import LISTED_RUNS, Status

logger = logging.getLogger(__name__)

_SLICE_SECONDS = 3
_LOST = Outcome(
    False, "StateLost", "Redis lost the run. The dataset has the items that had reached the store."
)


class Datasets:
    def __init__(self, crawl: Metadata, task: StoreTask, store: Store, redis: Client | None) -> None:
        self._crawl, self._task, self._store, self._redis = crawl, task, store, redis
        self._earlier_owners: tuple[str, ...] = ()

    def claim(self) -> None:
        namespace = self._crawl.namespace if self._task.place.url else ""
        owner = ownership.claim(self._store, self._crawl.name, namespace, self._crawl.uid)
        self._earlier_owners = owner.earlier

    def unsealed(self) -> list[Run]:
        return sealing.unsealed(self._redis, self._crawl.uid) if self._redis else []

    def seal_a_slice(self, run: Run) -> None:
        sealing.seal_ended(run, self._store.dataset(self._crawl.name, run.number), _SLICE_SECONDS)

    def finish(self) -> StoreResult:
        name, task = self._crawl.name, self._task
        if task.kind == "attach":
            assert self._redis
            run = Run(self._redis, self._crawl.uid, task.run)
            attaching.attach(run, self._store.dataset(name, task.run), task.code_version)
            return StoreResult(task)
        numbers = self._store.numbers(name)[::-1]
        listed = [self._sealed_if_lost(one) for one in islice(self._manifests(numbers), LISTED_RUNS)]
        # Datasets that were only found here are left alone until this Crawl has sealed one of its own.
        has_sealed = listed and listed[0].seal and listed[0].origin == self._crawl.uid
        if has_sealed and task.keep_runs and len(numbers) > task.keep_runs:
            spare = baseline.spared(self._manifests(numbers))
            pruned = self._store.prune(name, _needed(self._manifests(numbers), task.keep_runs), spare)
            listed = [one for one in listed if one.run not in pruned]
        sealed = tuple(_as_status(one) for one in reversed(listed) if one.seal)
        return StoreResult(task, sealed=sealed, highest=self._store.highest(name))

    def _manifests(self, numbers: list[int]) -> Iterator[Manifest]:
        return filter(None, map(self._manifest, numbers))

    def _manifest(self, number: int) -> Manifest | None:
        try:
            return self._store.dataset(self._crawl.name, number).manifest()
        except Damaged as error:  # Whoever reads that run is told. It must not hold up the next.
            logger.warning("%s/%s: %s", self._crawl.namespace, self._crawl.name, error)
            return None

    def _sealed_if_lost(self, manifest: Manifest) -> Manifest:
        if manifest.seal or not self._is_lost(manifest):
            return manifest
        with suppress(Conflict):  # Its leader is alive after all.
            sealing.seal_lost(self._store.dataset(self._crawl.name, manifest.run), _LOST)
        return self._manifest(manifest.run) or manifest

    def _is_lost(self, manifest: Manifest) -> bool:
        if self._redis and manifest.origin == self._crawl.uid:
            try:
                Run(self._redis, self._crawl.uid, manifest.run).snapshot()
            except StateLost:
                return True
        return manifest.origin in self._earlier_owners


def _needed(newest_first: Iterator[Manifest], keep_runs: int) -> int:
    """The runs that a kept one continues hold a part of its output, so they stay with it."""
    count, continued = 0, None
    for manifest in newest_first:
        if count >= keep_runs and manifest.run != continued:
            break
        count, continued = count + 1, manifest.continues
    return max(count, keep_runs)


def _as_status(manifest: Manifest) -> Status:
    seal = manifest.seal
    assert seal
    return Status(
        run=manifest.run,
        phase=seal.outcome,
        reason=seal.reason,
        message=seal.message,
        start_time=manifest.started_at.replace(microsecond=0),
        completion_time=seal.ended_at.replace(microsecond=0),
        pages=seal.pages,
        items=manifest.items,
        failures=seal.failures,
        code_version=manifest.code_version,
    )
