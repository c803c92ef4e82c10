"""Every crawl and project, with those that need attention first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from flask import Blueprint, current_app, render_template, request

from crawlfleet._records import Overview, ProjectOverview, RunInfo

from ..listing import Listing, Snapshot
from ..paging import paged

views = Blueprint("overview", __name__)

# In the order of the list.
_STATES = {
    "attention": "Need attention",
    "running": "Running",
    "waiting": "Waiting",
    "succeeded": "Succeeded",
}
_FAULTY_PHASES = ("Failed", "Stalled", "Damaged")
_FAULTY_REASONS = ("NoHeartbeat", "NoWorker", "RedisFull", "RedisUnreachable", "StoreUnavailable")
_REFRESH_SECONDS, _PARTIAL_SECONDS, _LOADING_SECONDS = 3, 1, 0.1
_OLD_SECONDS = 10


@views.get("/")
def overview() -> str:
    listing: Listing = current_app.config["LISTING"]
    if not (snapshot := listing.snapshot()):
        return render_template("overview.html", snapshot=None, refresh=_LOADING_SECONDS)
    words = request.args.get("q", "").casefold().split()
    project, state = request.args.get("project"), request.args.get("state")
    found = [one for one in snapshot.crawls if (not project or one.project == project) and _has(one, words)]
    chosen = (one for one in found if not state or state_of(one) == state)
    part = paged(sorted(chosen, key=lambda one: list(_STATES).index(state_of(one))))
    counts = Counter(map(state_of, found))
    return _render("overview.html", snapshot, counts=counts, part=part, crawls=listing.with_runs(part.rows))


@views.get("/projects")
def projects() -> str:
    if not (snapshot := current_app.config["LISTING"].snapshot()):
        return render_template("projects.html", snapshot=None, refresh=_LOADING_SECONDS)
    counts = defaultdict[str | None, Counter[str]](Counter)
    for crawl in snapshot.crawls:
        counts[crawl.project][state_of(crawl)] += 1
    ordered = sorted(_projects(snapshot), key=lambda one: not (one.reason or counts[one.name]["attention"]))
    return _render("projects.html", snapshot, counts=counts, part=paged(ordered))


def state_of(crawl: Overview) -> str:
    run = crawl.latest
    if run.phase in _FAULTY_PHASES or run.reason in _FAULTY_REASONS:
        return "attention"
    if run.phase in ("Running", "Finishing", "Unsealed"):
        return "running"
    return "succeeded" if run.outcome else "waiting"


def bar_paths(runs: Sequence[RunInfo]) -> dict[str, str]:
    """An SVG path for each tone. With an element for each bar, a page would have a thousand."""
    top, paths = max(1, *(run.items for run in runs)), defaultdict[str, str](str)
    for place, run in enumerate(reversed(runs)):
        tone = "bad" if run.outcome == "Failed" else "" if run.outcome else "open"
        paths[tone] += f"M{120 - 6 * place} 26h-4v-{max(2, round(26 * run.items / top))}h4z"
    return paths


def _has(crawl: Overview, words: list[str]) -> bool:
    text = f"{crawl.name} {crawl.project or ''} {crawl.latest.phase} {crawl.latest.reason}".casefold()
    return all(word in text for word in words)


def _projects(snapshot: Snapshot) -> list[ProjectOverview]:
    """With those that only a Crawl names."""
    named = {name: ProjectOverview(name) for name in {crawl.project for crawl in snapshot.crawls} if name}
    return sorted((named | {one.name: one for one in snapshot.projects}).values(), key=lambda one: one.name)


def _render(template: str, snapshot: Snapshot, **values: object) -> str:
    is_old = (datetime.now(UTC) - snapshot.read_at).total_seconds() > _OLD_SECONDS
    return render_template(
        template,
        snapshot=snapshot,
        is_old=is_old,
        projects=_projects(snapshot),
        states=_STATES,
        state_of=state_of,
        bar_paths=bar_paths,
        refresh=_REFRESH_SECONDS if snapshot.is_whole else _PARTIAL_SECONDS,
        **values,
    )
