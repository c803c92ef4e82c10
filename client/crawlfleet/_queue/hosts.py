"""Each host that has work, and why that work waits."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice

from crawlfleet_frontier import host_states, queued, waits
from crawlfleet_frontier.host_states import HostState
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import Snapshot
from crawlfleet_frontier.url_patterns import shown_host

from .._records import Host

_DELAYED_BY = {
    "settings": "DOWNLOAD_DELAY or its slot's delay",
    "robots": "the Crawl-delay of its robots.txt",
    "throttle": "AutoThrottle",
}
_RETRY_DELAY = "RetryDelay", "Its requests wait to be tried again."


@dataclass(frozen=True)
class Hosts:
    rows: list[Host]  # The longest queue is first.
    is_sample: bool  # Some hosts with short queues, or some delayed requests, are left out.


def hosts(run: Run, *, exact: bool) -> Hosts:
    snapshot, has_rates = run.snapshot(), not queued.unguarded_workers(run)
    states = list(chain.from_iterable(host_states.scan(run))) if exact else host_states.sample(run)
    most = None if exact else queued.SAMPLE_SIZE
    delayed = Counter(one.host or "" for one in islice(queued.delayed(run), most))
    is_sample = any(one.is_drawn for one in states) or (most is not None and snapshot.state.delayed > most)
    for_all = _holds_all(snapshot, waits.read(run))
    rows = []
    for one in states:
        name, rate = shown_host(one.name), round(one.rate, 2) if has_rates else None
        counts = one.queued, delayed.pop(name, 0), one.busy
        rows.append(Host(name, *counts, rate, *(for_all or _holds(one, snapshot))))
    rows += (Host(name, 0, count, 0, 0.0, *(for_all or _RETRY_DELAY)) for name, count in delayed.items())
    return Hosts(sorted(rows, key=lambda row: (-row.queued - row.delayed, row.host)), is_sample)


def _holds_all(snapshot: Snapshot, waiting: waits.Waits) -> tuple[str, str] | None:
    state = snapshot.state
    if state.phase != "running":
        return "Ended", "The run has ended or is finishing."
    if state.paused:
        return "Paused", "The run is paused."
    if state.engines_paused_by:
        return "Paused", "The spider has called engine.pause()."
    if not waiting.workers:
        return "NoWorker", "No worker is running."
    if state.full:
        return "RedisFull", "Redis is full."
    return None


def _holds(host: HostState, snapshot: Snapshot) -> tuple[str, str]:
    if host.is_backoff:
        cause, until = host.cause or waits.UNKNOWN_CAUSE, waits.in_words(waits.time_of(host.next_at))
        return waits.HOST_BACKOFF, f"It answered {cause}, so the fleet backs off until {until}."
    if not host.queued:
        return "Fetching", "Workers hold all of its requests."
    if host.queued == host.behind and snapshot.state.backlog:
        if fault := snapshot.state.spill_fault:
            return "StoreUnavailable", f"Its requests have spilled and cannot come back, because {fault}."
        return "Spilled", "Its requests have spilled, and come back when Redis has room or workers need them."
    if host.delay and host.next_at > snapshot.now:
        return (
            "HostDelay",
            f"One download every {round(host.delay / 1000, 3):,g} s, by {_DELAYED_BY[host.delay_by]}.",
        )
    if host.busy >= host.concurrency:
        return "HostConcurrency", f"Workers hold all of its download slots ({host.concurrency:,})."
    return "WorkersBusy", "It has free slots, and waits for a worker with room."
