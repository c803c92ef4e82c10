"""A Crawl in a cluster."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TypeVar

import msgspec

from crawlfleet_frontier.ending import FORCED_REASONS
from crawlfleet_frontier.errors import FrontierError, StateLost, Unreachable
from crawlfleet_frontier.memory_use import MemoryUse
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.summary import Summary
from crawlfleet_operator.crawl import PLURAL, Object
from crawlfleet_operator.names import STORE_URL
from crawlfleet_operator.status import condition_of
from crawlfleet_store.store import Store

from .._errors import Error, Forbidden, NoSuchRun, NotFound, OutOfReach, Unavailable
from .._kube import pod_logs, tunnel
from .._kube.access import Access
from .._progress.probe import Probe, Progress
from .._records import ENDED, Overview, RunInfo
from .._runs.live import LiveRun, kept_run, live_infos, under_way
from .._runs.source import Source
from .._runs.stored import StoredRun, stored_infos, stored_run
from .._wording import Notify
from . import answers, requests, spec_edits
from .base import Action, Target
from .resource import CrawlResource
from .statuses import (
    RequestedRun,
    info_of,
    is_at_rest,
    is_paused,
    listed_infos,
    overview_of,
    phase_of,
    shown_phase,
)

T = TypeVar("T")

_START_SECONDS = 60
_REOPEN_SECONDS = 15
_REDIS_RETRY_SECONDS = 3


class ClusterTarget(Target):
    def __init__(self, access: Access, name: str, notify: Notify) -> None:
        self.name, self._access, self._cluster, self._notify = name, access, access.cluster, notify
        self._crawl = CrawlResource(access.cluster, name)
        self._probe: Probe | None = None
        self._probe_at = 0.0

    @property
    def _status(self) -> Object:
        return self._crawl.status

    def source(self, number: int | None = None) -> Source:
        return self._once_started(lambda: self._source(self._latest() if number is None else number))

    def store(self) -> Store | None:
        return self._access.store(self._status["store"]) if "store" in self._status else None

    def history(self) -> list[RunInfo]:
        self._crawl.read()
        try:
            return self._kept_runs()
        except (Forbidden, OutOfReach) as error:
            self._notify(f"These are only the runs that the Crawl's status lists, because {error}")
            self._notify("The status does not tell which runs are good, so none is marked as good.")
            return listed_infos(self._status)

    def describe(self, number: int | None = None) -> RunInfo:
        self._crawl.read()
        number = self._once_started(self._latest) if number is None else number
        told = (run for run in (self._status, *self._status.get("runs", [])) if run.get("run") == number)
        return info_of(run) if number and (run := next(told, None)) else self.source(number).info()

    def overview(self) -> Overview:
        return overview_of(self._crawl.body)

    def obstacles(self) -> dict[Action, str]:
        """A stop goes through Redis, or else through the operator."""
        no_edit = self._cluster.refusal("patch", PLURAL, self.name)
        no_redis = self._cluster.refusal("get", "secrets", tunnel.secret_of(self._crawl.body)[0])
        found: dict[Action, str | None] = {"pause": no_edit, "rerun": no_edit, "stop": no_redis and no_edit}
        found |= {"retry": no_redis, "push": no_redis}
        return {action: cause for action, cause in found.items() if cause}

    def run(self) -> Run:
        return self._once_started(self._open)

    def resting_run(self) -> int | None:
        has_ended = phase_of(self._crawl.read()) in ENDED
        return self._status["run"] if has_ended and is_at_rest(self._status) else None

    def run_to_retry(self) -> Run | None:
        if not (number := self.resting_run()):
            return self.run()
        if not self._status.get("failures") and self._status.get("reason") not in FORCED_REASONS:
            return None
        try:
            stored = self.source(number)
        except NoSuchRun:
            raise Error(f"the dataset of run {number} has been deleted, so the run cannot go on.") from None
        if isinstance(stored, StoredRun) and stored.manifest.origin != self._crawl.uid:
            raise Error(
                f"run {number} is of an earlier Crawl, whose Redis is gone. `crawlfleet rerun` starts anew."
            )
        requests.wake_redis(self._crawl, self._notify)
        return self.run()

    def delete(self, number: int) -> None:
        self._crawl.read()
        if number == self._status.get("run") and self._status["phase"] not in ENDED:
            raise under_way(self.name, number)
        super().delete(number)

    def progress(self) -> Progress:
        """The operator has the last word on the phase. Redis adds detail, for those who may read it."""
        self._crawl.read()
        status = self._status
        counts = {name: status.get(name, 0) for name in ("run", "queued", "pages", "items", "failures")}
        counts["summary"] = msgspec.convert(status.get("summary", {}), Summary)
        counts["memory"] = msgspec.convert(status.get("redisMemory"), MemoryUse | None)
        detail = None if is_at_rest(status) else self._detail(counts["run"])
        told = status.get("reason", ""), status.get("message", "")
        reason, message = answers.absence(self._crawl.body) or told
        return replace(
            detail or Progress(**counts, in_flight=status.get("inFlight", 0)),
            phase=shown_phase(self._crawl.body),
            reason=reason,
            message=message,
            workers=status.get("workers", 0),
        )

    def wake(self) -> None:
        requests.wake(self._crawl)

    def reopened(self, run: Run) -> None:
        """Waits for the status to follow, or the next command would take the old ending for the new."""
        self.wake()
        deadline = time.monotonic() + _REOPEN_SECONDS
        while phase_of(self._crawl.read()) in ENDED and time.monotonic() < deadline:
            if run.snapshot().state.phase == "done":
                return
            time.sleep(0.2)

    def stopped(self, run: Run) -> None:
        state = run.snapshot().state
        awaits_seal = state.outcome and not state.forced and state.awaits_seal
        if awaits_seal and condition_of(self._crawl.body, "StoreReady", "False"):
            self._notify("Its store is away, so the operator ends it as Failed, and seals it later")
            requests.ask_for_end(self._crawl, run.number)
        else:
            self.wake()

    def stop_without_redis(self, *, at_once: bool) -> tuple[int, str] | None:
        return requests.stop_without_redis(self._crawl, at_once=at_once)

    def set_paused(self, paused: bool) -> None:
        spec_edits.set_paused(self._crawl, paused, self._notify)
        if answers.has_seen_edit(self._crawl):
            return
        # The operator is what tells the workers, and they would go on fetching until it is back.
        if self._status.get("startTime") and self._status.get("desiredWorkers"):
            try:
                self._open().set_paused(is_paused(self._crawl.body))
            except (Error, FrontierError) as error:
                raise Unavailable(
                    f"Crawl {self.name} is changed, but its workers go on as before until the operator "
                    f"answers. They could not be told directly: {error}"
                ) from None
        self._notify(
            f"The operator has not answered, so {self.name} keeps its pods and status until it does."
        )

    def rerun(self) -> Callable[[], RunInfo]:
        return self.requested_run(spec_edits.rerun(self._crawl, self._notify))

    def requested_run(self, answer: Object) -> Callable[[], RunInfo]:
        return RequestedRun(answer, self._crawl.read, self.describe)

    def logs(self, *, follow: bool, tail: int | None) -> Iterator[str]:
        def goes_on() -> bool:
            return follow and phase_of(self._crawl.read()) not in ENDED

        if not self.resting_run():
            lines = pod_logs.merged(self._cluster, self.name, tail, goes_on, self._notify)
            if (first := next(lines, None)) is not None:
                return chain([first], lines)
        return super().logs(follow=False, tail=tail)

    def _kept_runs(self) -> list[RunInfo]:
        status, infos = self._status, {}
        # A run is cleared to begin only once those before it are sealed.
        is_cleared = "store" in status and status["store"].get("checkedRun") == status.get("run")
        is_all_told = is_cleared and (status.get("sealed") or status["phase"] not in ENDED)
        if self._has_runs_in_redis() and not is_all_told:
            infos = live_infos(self._access.redis(self._crawl.body), self._crawl.uid)
        if store := self.store():
            infos = stored_infos(store, self.name) | infos
        # Those that failed before they began are known to the status alone.
        infos |= {past["run"]: info_of(past) for past in status.get("runs", []) if not past.get("startTime")}
        if (
            status.get("run")
            and status["phase"] not in ENDED
            and (status.get("startTime") or status["run"] not in infos)
        ):
            infos[status["run"]] = info_of(status)
        return [infos[number] for number in sorted(infos)]

    def _once_started(self, find: Callable[[], T]) -> T:
        """Waits for a Crawl that has only just been applied."""
        deadline, has_told = time.monotonic() + _START_SECONDS * self.waits_for_start, False
        while True:
            self._crawl.read()
            try:
                return find()
            except NoSuchRun:
                raise
            except (NotFound, Unreachable, StateLost) as error:
                absence = answers.absence(self._crawl.body)
                if absence or phase_of(self._crawl.body) != "Pending" or time.monotonic() >= deadline:
                    said = absence.message if absence else self._status.get("message")
                    cause = f"It is {phase_of(self._crawl.body)}" + (f": {said}" if said else ".")
                    kind = Unavailable if isinstance(error, Unreachable) else NotFound
                    raise kind(f"Crawl {self.name}: {str(error).rstrip('.')}. {cause}") from None
            if not has_told:
                self._notify(f"Waiting for Crawl {self.name} to start")
                has_told = True
            time.sleep(1)

    def _latest(self) -> int:
        """Until a run has begun, its number may be that of a dataset which an earlier Crawl has left."""
        status = self._status
        is_certain = "store" not in status or status.get("startTime") or status["phase"] in ENDED
        if not status.get("run") or phase_of(self._crawl.body) != status.get("phase") or not is_certain:
            raise StateLost("no run has started")
        return int(status["run"])

    def _source(self, number: int) -> Source:
        status, stored = self._status, None
        is_latest = number == status.get("run")
        if "store" in status and is_latest and status["phase"] in ENDED and not status.get("startTime"):
            raise StateLost(f"run {number} has never begun")
        if (is_at_rest(status) or not is_latest) and (store := self.store()):
            try:
                stored = stored_run(store, self.name, number)
            except NoSuchRun:
                if is_latest or not self._has_runs_in_redis():
                    raise
            if stored and (stored.manifest.seal or not self._has_runs_in_redis()):
                return stored
        if not status.get("run"):
            raise StateLost("no run has started")
        client, uid = self._access.redis(self._crawl.body), self._crawl.uid
        try:
            run = Run(client, uid, number) if is_latest else kept_run(client, uid, self.name, number)
        except NoSuchRun:
            if not (store := self.store()):
                raise
            return stored_run(store, self.name, number)
        return LiveRun(run, self.name, self._find_store, self._notify).or_stored()

    def _has_runs_in_redis(self) -> bool:
        """Whether Redis may have a run that the store lacks."""
        status = self._status
        if "store" not in status:
            return bool(
                status.get("startTime") or any(past.get("startTime") for past in status.get("runs", []))
            )
        return (
            bool(status.get("startTime"))
            and not status.get("redisAsleep")
            and not status["store"].get("settled")
        )

    def _find_store(self, url: str) -> Store:
        if "store" not in self._status:  # It may have got one since.
            self._crawl.read()
        if store := self.store():
            return store
        if url == STORE_URL:
            return self._access.store({})
        raise Error(f"the run is in the store {url}, which Crawl {self.name} no longer names. Give --store.")

    def _open(self) -> Run:
        number = self._latest()
        run = Run(self._access.redis(self._crawl.body), self._crawl.uid, number)
        run.snapshot()
        return run

    def _detail(self, number: int) -> Progress | None:
        if time.monotonic() < self._probe_at:
            return None
        try:
            if not self._probe or self._probe.run.number != number:
                self._probe = Probe(self._open())
            return self._probe.read()
        except (Forbidden, OutOfReach):
            self._probe_at = float("inf")
        except (Error, FrontierError):
            self._probe_at = time.monotonic() + _REDIS_RETRY_SECONDS
        return None
