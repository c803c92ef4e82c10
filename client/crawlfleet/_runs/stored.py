"""A run as the store has it. Nothing here needs Redis."""

import re
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from crawlfleet_frontier.items import Gap
from crawlfleet_frontier.state import remark_on_drops
from crawlfleet_frontier.summary import Summary
from crawlfleet_handover.fields import baseline
from crawlfleet_store import heartbeat, logs
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.errors import Damaged
from crawlfleet_store.fields import Checks, FieldSummary
from crawlfleet_store.manifest import Manifest, Seal
from crawlfleet_store.store import Store

from .._errors import Error, NoSuchRun
from .._records import Failure, RunInfo
from .._wording import listed
from .silence import NO_HEARTBEAT, Patience, silence_since
from .source import Items, Log, Piece, Source, log_line

_PARALLEL_READS = 8
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{6})?Z")


def stored_run(store: Store, name: str, number: int | None) -> "StoredRun":
    """By default, the latest that has not been deleted. A damaged one is not passed over."""
    for one in reversed(store.numbers(name)) if number is None else [number]:
        if manifest := (dataset := store.dataset(name, one)).manifest():
            return StoredRun(store, dataset, manifest)
    which = "no run" if number is None else f"no run {number}"
    kept = [one for one in store.numbers(name) if store.dataset(name, one).exists()]
    raise NoSuchRun(f"the store {store.url} has {which} of {name}. {listed(kept)}")


def latest_number(store: Store, name: str) -> int:
    """0 if there is no run."""
    return next((one for one in reversed(store.numbers(name)) if store.dataset(name, one).exists()), 0)


def stored_infos(store: Store, name: str) -> dict[int, RunInfo]:
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        return {
            info.number: info
            for info in pool.map(partial(stored_info, store, name), store.numbers(name))
            if info
        }


def stored_info(store: Store, name: str, number: int) -> RunInfo | None:
    """For a list, in which one damaged manifest must not hide the other runs."""
    try:
        manifest = (dataset := store.dataset(name, number)).manifest()
    except Damaged as error:
        return RunInfo(number, "Damaged", error.reason, str(error))
    return _info(dataset, manifest) if manifest else None


def latest_info(store: Store, name: str) -> RunInfo | None:
    infos = (stored_info(store, name, number) for number in reversed(store.numbers(name)))
    return next(filter(None, infos), None)


class StoredRun(Source):
    def __init__(self, store: Store, dataset: Dataset, manifest: Manifest) -> None:
        self.number, self.manifest, self._store, self.dataset = dataset.number, manifest, store, dataset

    def info(self) -> RunInfo:
        return _info(self.dataset, self.manifest)

    def items(self, *, follow: bool = False, position: int = 0) -> Items:
        return StoredItems(self.dataset, self.manifest, position, waits_for_seal=follow)

    def failures(self) -> Iterator[Failure]:
        self._seal("failures")
        rows = self.dataset.failures(self.manifest)
        return (Failure(row["url"], row["reason"], row["attempts"], row["referrer"]) for row in rows)

    def remark_on_drops(self) -> str:
        drops = self.manifest.seal.summary.get("drops", ()) if self.manifest.seal else ()
        return remark_on_drops(one["regex"] for one in drops if one["removed"] or one["refused"])

    def stats(self) -> dict[str, Any]:
        """JSON has made text of the times."""
        return {
            name: datetime.fromisoformat(value)
            if isinstance(value, str) and _TIME.fullmatch(value)
            else value
            for name, value in self._seal("stats").stats.items()
        }

    def summary(self) -> Summary:
        return msgspec.convert(self.manifest.seal.summary if self.manifest.seal else {}, Summary)

    def field_summary(self) -> FieldSummary | None:
        return self.manifest.seal.fields if self.manifest.seal else None

    def checks(self) -> Checks:
        if not (seal := self.manifest.seal):
            return Checks()
        return seal.checks or Checks(unfinished=seal.reason.startswith("closespider_"))

    def accept(self) -> None:
        try:
            baseline.accept(self.dataset)
        except baseline.Unacceptable as error:
            raise Error(f"run {self.number} of {self.dataset.crawl} cannot be accepted: {error}.") from None

    def logs(self, *, follow: bool, tail: int | None) -> Iterator[str]:
        """A run whose workers wrote no log to the store still has its last warnings and errors."""
        patience = Patience()
        while follow and not self.manifest.seal:
            patience.check(self.number, (info := self.info()).reason, info.message)
            time.sleep(1)
            self.manifest = _manifest_of(self.dataset)
        left = Counter(worker for worker, _ in self._log_lines()) if tail else Counter[str]()
        for worker, line in self._log_lines():
            left[worker] -= 1
            if not tail or left[worker] < tail:
                yield line

    def log(self) -> Log:
        if first := next(records := logs.read(self.dataset), None):
            return Log(chain([first], records), is_stored=True)
        journal = self.manifest.seal.journal if self.manifest.seal else ()
        entries = (entry | {"time": entry["at"], "logger": ""} for entry in journal)
        return Log((msgspec.convert(entry, logs.LogRecord) for entry in entries), is_stored=False)

    def archive(self) -> Archive:
        return Archive.open(self._store, self.dataset.crawl, self.number)

    def delete(self) -> None:
        if not self.manifest.seal and self.number == latest_number(self._store, self.dataset.crawl):
            raise Error(
                f"run {self.number} of {self.dataset.crawl} is not sealed, so it may be under way. "
                "It can be deleted once it has ended, or a later run has begun."
            )
        self._store.delete(self.dataset.crawl, self.number)

    def _log_lines(self) -> Iterator[tuple[str, str]]:
        for record in self.log().records:
            first, *rest = record.message.split("\n")
            yield record.worker, log_line(record.worker, record.time, record.level, first)
            yield from ((record.worker, f"{record.worker} {line}") for line in rest)

    def _seal(self, wanted: str) -> Seal:
        if not self.manifest.seal:
            raise Error(
                f"run {self.number} of {self.dataset.crawl} is not sealed, so only its Redis has its "
                f"{wanted}. Give --redis-url, or choose an earlier run."
            )
        return self.manifest.seal


class StoredItems(Items):
    """Holds one segment at a time. Until the seal, a rollback may replace segments, so a follower waits."""

    has_store = True

    def __init__(
        self, dataset: Dataset, manifest: Manifest, position: int = 0, *, waits_for_seal: bool = False
    ) -> None:
        self._dataset, self._manifest, self._position = dataset, manifest, position
        self._waits_for_seal, self._patience = waits_for_seal, Patience()
        self._silence: str | None = None

    def refresh(self) -> None:
        if self._is_waiting:
            self._manifest = _manifest_of(self._dataset)
        self._silence = _silence_of(self._dataset, self._manifest)
        if self._is_waiting:
            self._patience.check(self._dataset.number, *_unsealed_for(self._silence))
        self.total, self.continues = self._manifest.items, self._manifest.continues

    def read(self) -> Piece:
        segments, position = self._manifest.segments, self._position
        if self._is_waiting or position >= self.end:
            return []
        index = bisect_right(segments, position, key=attrgetter("last"))
        before = segments[index].first - 1 if index < len(segments) else self.end
        if before > position:
            self._position = before
            return Gap(before - position)
        texts = self._dataset.texts(segments[index])
        self._position = segments[index].last
        return texts[position - before :]

    @property
    def position(self) -> int:
        return self._position

    @property
    def has_ended(self) -> bool:
        return self._manifest.seal is not None and self._position >= self.end

    @property
    def shortfall(self) -> str | None:
        if self._manifest.seal:
            return self._manifest.seal.shortfall
        return "the run has not ended" + (f", and {self._silence}" if self._silence else "")

    @property
    def expects_more(self) -> bool:
        return not self.has_ended and not self._silence

    @property
    def started_at(self) -> int:
        return round(self._manifest.started_at.timestamp() * 1000)

    @property
    def end(self) -> int:
        segments = self._manifest.segments
        return max(self._manifest.items + self._manifest.missing_items, segments[-1].last if segments else 0)

    @property
    def _is_waiting(self) -> bool:
        return self._waits_for_seal and not self._manifest.seal


def _manifest_of(dataset: Dataset) -> Manifest:
    if not (manifest := dataset.manifest()):
        raise NoSuchRun(f"{dataset.url} has been deleted.")
    return manifest


def _silence_of(dataset: Dataset, manifest: Manifest) -> str | None:
    return None if manifest.seal else silence_since(heartbeat.read(dataset) or manifest.started_at)


def _unsealed_for(silence: str | None) -> tuple[str, str]:
    """A reason and a message."""
    if silence:
        return NO_HEARTBEAT, f"The run has not ended, and {silence}."
    return "", "Only its Redis can tell how far the run has come."


def _info(dataset: Dataset, manifest: Manifest) -> RunInfo:
    size = sum(segment.bytes for segment in manifest.segments)
    known = partial(RunInfo, manifest.run, items=manifest.items, started_at=manifest.started_at, size=size)
    if not (seal := manifest.seal):
        return known("Unsealed", *_unsealed_for(_silence_of(dataset, manifest)))
    return known(
        seal.outcome,
        seal.reason,
        seal.message,
        seal.pages,
        failures=seal.failures,
        ended_at=seal.ended_at,
        is_good=baseline.is_good(manifest),
        is_accepted=seal.accepted_at is not None,
    )
