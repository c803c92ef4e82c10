"""The status has the run's summary, and says what the run waits for."""

from datetime import UTC, datetime

import msgspec

from crawlfleet_frontier.memory_use import MemoryUse
from crawlfleet_frontier.messages import Count
from crawlfleet_frontier.state import Drop, Outcome
from crawlfleet_frontier.summary import Summary, WaitingHost
from crawlfleet_frontier.waits import Wait
from crawlfleet_operator.observed import Pods
from crawlfleet_operator.status import Status, Trouble
from kit.crawls import Simulation

TIME = datetime(2026, 1, 5, 12, tzinfo=UTC)
BUSY = {"seeded": True, "workers": 1, "queued": 50, "pages": 9, "useful_concurrency": 9}
BACKOFF = Wait("HostBackoff", "shop.test answered HTTP 429", TIME)
SUMMARY = Summary(
    responses={"429": 1},
    exceptions=(Count("KeyError", 2, "shop.py:7"),),
    waiting_hosts=(WaitingHost("shop.test", "HTTP 429", TIME),),
    warnings=tuple(f"warning {number}" for number in range(50)),
)


def test_a_back_off_is_named_and_is_neither_a_stall_nor_a_lack_of_workers():
    simulation, seen = Simulation(), {"state": BUSY, "wait": BACKOFF, "summary": SUMMARY}
    status = simulation.step(**seen)

    assert (status.reason, status.message, status.waiting_since) == BACKOFF
    assert (status.phase, status.limited_by, status.is_stalled) == ("Running", "host limits", False)
    assert not any(event.is_warning for event in simulation.events)
    # What comes back from the API server equals the next decision, so nothing is written again.
    assert msgspec.json.decode(msgspec.json.encode(status), type=Status) == simulation.step(60, **seen)
    assert simulation.step(state=BUSY).waiting_since is None


def test_a_full_redis_says_what_fills_it_and_a_new_reading_alone_writes_nothing():
    first, second = (MemoryUse(used * 2**20, 300 * 2**20, queue=250 * 2**20) for used in (300, 302))
    simulation, full = Simulation(), BUSY | {"full": True}

    status = simulation.step(state=full, memory=first)

    assert status.message.endswith("It holds: queue 250 MB, other 50 MB.")
    assert simulation.step(state=full, memory=second) == status
    assert simulation.step(state=full | {"pages": 10}, memory=second).redis_memory == second


def test_a_fault_comes_before_a_wait():
    pods = Pods(worker_trouble=Trouble("ImagePullBackOff", "no such image"))
    status = Simulation().step(state=BUSY, wait=BACKOFF, pods=pods)
    assert (status.reason, status.waiting_since) == ("ImagePullBackOff", None)


def test_the_summary_is_bounded_outlives_redis_and_ends_with_its_run():
    simulation = Simulation()
    simulation.step(state={"outcome": Outcome(True, "finished")}, summary=SUMMARY)

    kept = simulation.step(unreadable=Trouble("StateLost", "gone")).summary
    assert (kept.exceptions, len(kept.warnings)) == (SUMMARY.exceptions, 11)
    simulation.edit(run=1)
    assert simulation.step(state={"outcome": Outcome(True, "finished")}, summary=SUMMARY).summary == Summary()


def test_a_drop_hides_no_wait_and_is_named_once_the_run_has_ended():
    simulation, drops = Simulation(), {"drops": {"/calendar/": Drop(True, 1, 90, 4)}}
    assert simulation.step(state=BUSY | drops, wait=BACKOFF).reason == "HostBackoff"

    status = simulation.step(state={"outcome": Outcome(True, "finished")} | drops)

    assert status.phase == "Succeeded" and "match `/calendar/` were dropped" in status.message
