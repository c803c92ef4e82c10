from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from crawlfleet_frontier.state import Bloom, Outcome, WorkerError
from crawlfleet_operator.observed import Pods
from crawlfleet_operator.policy import runs
from crawlfleet_operator.status import Status, Trouble
from kit.crawls import Simulation

BUSY = {"seeded": True, "workers": 1, "queued": 450, "pages": 9}
DONE = {"seeded": True, "pages": 9, "ended_at": 9000, "outcome": Outcome(True, "finished")}
AWAY, LOST = Trouble("RedisUnreachable", "refused"), Trouble("StateLost", "gone")
ERRING, CRASHING = {"error": WorkerError("WorkerFailed", "x")}, Trouble("CrashLoopBackOff", "x")


def holding(status):
    return {one.type for one in status.conditions if one.status == "True"} - {"RedisReachable"}


@pytest.mark.parametrize(
    ("spec", "state", "phase", "workers", "conditions"),
    [
        ({}, {}, "Pending", 1, {"Reconciling"}),
        ({}, BUSY, "Running", 5, {"Ready"}),
        ({"workers": {"max": 3}}, BUSY, "Running", 3, {"Ready"}),
        ({"workers": {"min": 7}}, BUSY, "Running", 7, {"Ready"}),
        ({}, BUSY | {"useful_concurrency": 1000}, "Running", 1, {"Ready"}),
        ({}, BUSY | {"full": True}, "Running", 1, {"Stalled"}),
        ({}, {"error": WorkerError("SpiderNotFound", "x")}, "Pending", 1, {"Stalled"}),
        ({"suspend": True}, BUSY, "Suspended", 0, {"Ready", "Suspended"}),
        ({"suspend": True}, BUSY | {"phase": "closing"}, "Finishing", 1, {"Ready"}),
        ({"continuous": True, "workers": {"min": 2}}, {"seeded": True}, "Waiting", 2, {"Ready"}),
        ({"workers": {"min": 2}}, DONE, "Succeeded", 0, {"Ready", "Finished", "Complete"}),
        ({}, {"outcome": Outcome(False, "TooFewItems")}, "Failed", 0, {"Finished", "Failed", "Stalled"}),
    ],
)
def test_phase_workers_and_conditions(spec, state, phase, workers, conditions):
    status = Simulation(**spec).step(state=state)
    assert (status.phase, status.desired_workers, holding(status)) == (phase, workers, conditions)


@pytest.mark.parametrize("state", [BUSY, DONE])
def test_a_bloom_filter_past_its_capacity_shows_in_status(state):
    status = Simulation().step(state=state | {"bloom": Bloom(1, 100, 2, capacity=10, count=11, bits_set=50)})
    assert "drops about 25% of new ones" in status.message


def test_a_full_redis_has_stalled_only_once_no_page_is_committed():
    simulation = Simulation()
    assert "Stalled" not in holding(simulation.step(state=BUSY | {"full": True}, rate=3))
    assert simulation.step(state=BUSY | {"full": True}).reason == "RedisFull"


@pytest.mark.parametrize("seen", [{"state": BUSY}, {"unreadable": AWAY}], ids=["running", "starting"])
def test_a_full_disk_stalls_the_crawl_with_its_remedy(seen):
    simulation = Simulation()
    status = simulation.step(disk_fault="Redis cannot write to its disk", **seen)
    assert (status.reason, holding(status)) == ("RedisDiskFull", {"Stalled"})
    assert status.message.endswith("raise redis.storage (1Gi), and the run goes on.")
    assert holding(simulation.step(state=BUSY)) == {"Ready"}


def test_workers_go_down_only_after_the_stabilization_window():
    simulation, quiet = Simulation(), BUSY | {"queued": 1}
    steps = [(0, BUSY), (1, quiet), (20, BUSY), (1, quiet), (29, quiet), (1, quiet)]
    assert [simulation.step(*step).desired_workers for step in steps] == [5, 5, 5, 5, 5, 1]


def test_an_unreadable_redis_holds_the_count_and_the_phase():
    simulation = Simulation()
    simulation.step(state=BUSY)
    status = simulation.step(600, unreadable=AWAY)
    assert (status.phase, status.desired_workers, status.pages) == ("Running", 5, 9)
    assert status.reason == "RedisUnreachable"


def test_an_emptied_redis_fails_a_run_that_was_under_way_but_not_one_that_had_ended():
    under_way, ended = Simulation(), Simulation()
    under_way.step(state=BUSY)
    ended.step(state=DONE)
    assert under_way.step(unreadable=LOST).phase == "Failed"
    assert ended.step(unreadable=LOST).phase == "Succeeded"


@pytest.mark.parametrize("seen", [{"state": BUSY}, {"state": DONE}, {"unreadable": AWAY}])
def test_nothing_new_gives_the_same_status_and_no_event(seen):
    simulation = Simulation()
    before, told = simulation.step(**seen), len(simulation.events)
    assert (simulation.step(3600, **seen), len(simulation.events)) == (before, told)


def test_a_rerun_waits_for_the_end_and_five_runs_are_listed():
    simulation = Simulation()
    for number in range(1, 8):
        simulation.edit(run=number)
        assert simulation.step(state=BUSY).run == number
        assert simulation.step(state=DONE).run == number + 1
    assert [past.run for past in simulation.step(state=DONE).runs] == [4, 5, 6, 7, 8]


def test_a_rerun_works_after_the_manifest_has_set_run_back():
    simulation = Simulation(run=2)
    simulation.step(state=DONE)
    simulation.edit(run=1)
    assert simulation.step(state=DONE).run == 1
    simulation.edit(run=2)
    assert simulation.step(state=DONE).run == 2


def test_a_crawl_that_is_made_suspended_starts_no_worker():
    assert Simulation(suspend=True).crawl.status.desired_workers == 0


def test_the_ttl_counts_from_the_end():
    simulation = Simulation(ttlSecondsAfterFinished=60)
    assert runs.expires_at(simulation.crawl.spec, simulation.step(state=BUSY)) is None
    assert runs.expires_at(simulation.crawl.spec, simulation.step(5, DONE)) == datetime.fromtimestamp(
        9 + 60, UTC
    )


@pytest.mark.parametrize(
    ("state", "pods", "is_deferred"),
    [
        (BUSY, Pods(), True),
        ({}, Pods(), False),
        (DONE, Pods(), False),
        (BUSY | {"error": WorkerError("InvalidRules", "x")}, Pods(), False),
        (BUSY, Pods(worker_trouble=Trouble("ImagePullBackOff", "x")), False),
        (BUSY | ERRING, Pods(worker_trouble=CRASHING), False),
        (BUSY | ERRING, Pods(untroubled=9, worker_trouble=CRASHING), True),
        (BUSY | ERRING, Pods(), True),
        (BUSY, Pods(untroubled=9, worker_trouble=Trouble("ImagePullBackOff", "x")), True),
        (BUSY | {"error": WorkerError("SpiderStalled", "x")}, Pods(worker_trouble=CRASHING), True),
    ],
)
def test_an_edit_to_the_rules_waits_only_where_a_run_depends_on_them(state, pods, is_deferred):
    simulation = Simulation(rules={"render": False})
    simulation.step(state=state)
    simulation.edit(rules={"render": True})
    status = simulation.step(state=state, pods=pods)
    assert ("Outdated" in holding(status)) == (is_deferred or state == DONE)
    assert ("EditDeferred" in holding(status), status.pinned.rules["render"]) == (
        is_deferred,
        not is_deferred,
    )


def test_an_edit_stays_deferred_when_the_only_worker_has_just_crashed():
    simulation = Simulation(rules={"render": False})
    simulation.step(state=BUSY)
    simulation.edit(rules={"render": True})
    seen = {"state": BUSY | ERRING, "pods": Pods(worker_trouble=CRASHING)}
    assert simulation.step(**seen, has_leader=True).pinned.rules == {"render": False}
    assert simulation.step(30, **seen).pinned.rules == {"render": True}


def test_no_worker_starts_for_a_redis_that_was_refused():
    status = Simulation().step(unreadable=AWAY, refusal=Trouble("StatefulSetRefused", "x"))
    assert (status.reason, status.desired_workers) == ("StatefulSetRefused", 0)


def test_a_restore_that_brings_no_run_back_is_told():
    simulation = Simulation()
    simulation.crawl, simulation.events = replace(simulation.crawl, status=Status(restoring=True)), []
    for _ in range(3):
        simulation.step(found_runs={})
    assert [(one.reason, one.is_warning) for one in simulation.events[:2]] == [
        ("NothingRestored", True),
        ("RunStarted", False),
    ]
