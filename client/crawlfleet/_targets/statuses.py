"""What a Crawl's status tells. Reading it needs no more than the role `view`."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from crawlfleet_operator.crawl import Object, with_commands
from crawlfleet_operator.status import Trouble, condition_of

from .._errors import Error
from .._records import ENDED, CrawlSummary, Overview, ProjectOverview, RunInfo
from . import answers


def phase_of(crawl: Object) -> str:
    """An ending that the operator wrote before the latest edit, such as a rerun, may not stand."""
    status = crawl.get("status", {})
    phase: str = status.get("phase", "Pending")
    is_stale = status.get("observedGeneration", -1) < crawl["metadata"]["generation"]
    return "Pending" if phase in ENDED and is_stale else phase


def shown_phase(crawl: Object) -> str:
    return "Stalled" if phase_of(crawl) == "Running" and _stall_of(crawl) else phase_of(crawl)


def _stall_of(crawl: Object) -> Trouble | None:
    stall = None if phase_of(crawl) in ENDED else condition_of(crawl, "Stalled", "True")
    return answers.absence(crawl) or stall


def is_at_rest(status: Object) -> bool:
    """Whether the store speaks for the latest run, so that Redis is to be left alone."""
    return bool(status.get("redisAsleep") or (status.get("sealed") and status["phase"] in ENDED))


def is_paused(crawl: Object) -> bool:
    return bool(with_commands(crawl["spec"])["suspend"])


def summary_of(crawl: Object) -> CrawlSummary:
    status = crawl.get("status", {})
    return CrawlSummary(
        name=crawl["metadata"]["name"],
        phase=shown_phase(crawl),
        run=status.get("run") or None,
        item_count=status.get("items", 0),
        started_at=_time(status.get("startTime")),
        last_outcome=status["runs"][-1]["phase"] if status.get("runs") else None,
        next_run_at=_time(status.get("nextScheduleTime")),
        project=crawl["spec"].get("project"),
        stalled_by=": ".join(stall) if (stall := _stall_of(crawl)) else None,
    )


def overview_of(crawl: Object) -> Overview:
    status = crawl.get("status", {})
    latest = info_of({"run": 0} | status | {"phase": shown_phase(crawl)})
    if stall := _stall_of(crawl):
        latest = replace(latest, phase="Stalled", reason=stall.reason, message=stall.message)
    return Overview(
        crawl["metadata"]["name"],
        latest,
        project=crawl["spec"].get("project"),
        next_run_at=_time(status.get("nextScheduleTime")),
        is_paused=is_paused(crawl),
        runs=tuple(listed_infos(status)),
    )


def project_of(project: Object) -> ProjectOverview:
    status = project.get("status", {})
    fault = condition_of(project, "Ready", "False") or ()
    cap = project["spec"].get("maxConcurrentRuns")
    return ProjectOverview(project["metadata"]["name"], status.get("codeVersion"), cap, *fault)


def info_of(run: Object) -> RunInfo:
    """`run` is a status, or an entry of its `runs`."""
    counts = (run.get(name, 0) for name in ("pages", "items", "failures"))
    pages, items, failures = counts
    times = _time(run.get("startTime")), _time(run.get("completionTime"))
    cause = run.get("reason", ""), run.get("message", "")
    return RunInfo(run["run"], run["phase"], *cause, pages, items, failures, *times)


def listed_infos(status: Object) -> list[RunInfo]:
    """Oldest first."""
    runs = {run["run"]: run for run in (*status.get("runs", []), status) if run.get("run")}
    return [info_of(runs[number]) for number in sorted(runs)]


class RequestedRun:
    """Finds the run that serves a request for a new one. Its number is certain only once it has begun."""

    def __init__(self, crawl: Object, read: Callable[[], Object], describe: Callable[[int], RunInfo]) -> None:
        """`crawl` is the API server's answer to the request."""
        self._asked, self._read, self._describe = _requests(crawl), read, describe
        self._metadata = crawl["metadata"]
        self._earlier: int = crawl.get("status", {}).get("run", 0)  # The last run that is not the one.
        self._number: int | None = None

    def __call__(self) -> RunInfo:
        if self._number:
            return self._describe(self._number)
        status = (crawl := self._read()).get("status", {})
        is_served = status.get("requestedRun", 0) >= self._asked
        # Applying the manifest again lowers both `spec.run` and `requestedRun`.
        is_withdrawn = _requests(crawl) < self._asked
        if crawl["metadata"]["uid"] != self._metadata["uid"] or (
            is_withdrawn and status.get("run", 0) <= self._earlier
        ):
            raise Error(f"Crawl {self._metadata['name']} was replaced before the new run could begin.")
        if not (is_served or is_withdrawn):
            self._earlier = status.get("run", 0)
            return RunInfo(
                self._earlier + 1, "Pending", message=status.get("message", "") if not self._earlier else ""
            )
        made_at = self._metadata["creationTimestamp"]  # The store may have runs of an earlier Crawl.
        later = (past for past in status.get("runs", []) if self._earlier < past["run"] < status["run"])
        info = info_of(
            next((past for past in later if (past.get("startTime") or made_at) >= made_at), status)
        )
        if info.started_at or info.outcome:
            self._number = info.number
        return info


def _requests(crawl: Object) -> int:
    return int(with_commands(crawl["spec"])["run"])


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
