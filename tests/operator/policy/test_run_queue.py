"""A project's runs take turns, and keep the code with which they began."""

import random
from functools import partial

import pytest

from crawlfleet_frontier.state import WorkerError
from kit.projects import V1, V2, ProjectSimulation


@pytest.fixture
def simulate(monkeypatch):
    return partial(ProjectSimulation, monkeypatch)


@pytest.mark.parametrize("seed", range(3))
def test_the_cap_holds_and_every_run_ends_through_restarts_lost_replies_and_users(simulate, seed):
    chance, shop = random.Random(seed), simulate(maxConcurrentRuns=3, giveWayAfterSeconds=15)
    shop.loses = lambda: chance.choices([None, "fails", "lost"], [8, 1, 1])[0]
    for number in range(12):
        shop.add(f"c{number}", pages=chance.randint(2, 12), priority=chance.randint(0, 2))
    shop.add("broken", pages=None, priority=9)
    shop.add("endless", pages=10**6, continuous=True, priority=9)

    for second in range(300):
        names = list(shop.members)
        one, event = shop.members[name := chance.choice(names[:-2] or names)], chance.random()
        if event < 0.04:
            shop.restart()
        elif event < 0.10:
            one.edit(suspend=not one.body["spec"].get("suspend"))
        elif event < 0.20:
            one.edit(run=second)
        elif event < 0.30 and one.status.phase == "Succeeded" and one.status.run in one.runs:
            one.retry()
        elif event < 0.32:
            one.stop()
        elif event < 0.34 and one.status.has_turn:
            shop.delete(name)
        shop.step([name for name in chance.sample(names, len(names) // 2) if name in shop.members])
    shop.loses = lambda: None
    for one in shop.members.values():
        one.edit(suspend=False)
    shop.run(250)

    assert shop.most == 3
    assert {name for name, one in shop.members.items() if not one.status.has_ended} <= {"broken", "endless"}


def test_the_highest_priority_starts_first_then_the_oldest_and_a_move_rewrites_few(simulate):
    shop = simulate(maxConcurrentRuns=1)
    for number in range(60):
        shop.add(f"old-{number:02}")
    shop.add("urgent", pages=12, priority=1)
    shop.run(8)
    shop.add("a-late"), shop.add("b-late", priority=1), shop.add("never", priority=-1)
    shop.run(6)
    waiting = [one for one in shop.members.values() if one.status.phase == "Queued"]

    assert all(one.status.redis_asleep and not one.status.desired_workers for one in waiting)
    assert shop.members["old-00"].status.message == 'The run is number 2 in the queue of project "shop".'
    assert "among the first 100 in" in shop.members["a-late"].status.message
    writes = [one.writes for one in waiting]
    while len(shop.started) < 2:
        shop.run(1)
    shop.run(2)
    assert 5 < sum(one.writes != before for one, before in zip(waiting, writes, strict=True)) < 10
    shop.run(20)
    assert shop.started[:4] == ["urgent", "b-late", "old-00", "old-01"]


def test_a_run_that_has_waited_six_hours_passes_every_priority(simulate):
    shop = simulate(maxConcurrentRuns=1, giveWayAfterSeconds=10**6)
    busy, meek = [shop.add(name, priority=100) for name in "abcd"], shop.add("meek")
    while "meek" not in shop.started:
        queued_at = meek.status.turn and meek.status.turn.queued_at
        for one in busy:
            one.edit(run=len(shop.started))
        shop.run(300, step=300)

    assert 6 <= (shop.now - queued_at).total_seconds() / 3600 < 7


def test_a_stuck_run_gives_way_only_to_others_and_its_deadline_skips_the_wait(simulate):
    shop = simulate(maxConcurrentRuns=1, giveWayAfterSeconds=10, activeDeadlineSeconds=60)
    stuck = shop.add("stuck", pages=None, priority=5)
    shop.run(30)
    assert (stuck.status.reason, stuck.status.desired_workers) == ("CrashLoopBackOff", 1)

    sound = shop.add("sound", pages=45)
    shop.run(40)
    assert (stuck.status.phase, stuck.status.redis_asleep, sound.status.phase) == ("Queued", True, "Running")
    assert "held up by CrashLoopBackOff" in next(
        one.message for one in stuck.events if one.reason == "GaveWay"
    )
    shop.run(35)
    assert (sound.status.phase, stuck.status.has_turn, shop.most) == ("Succeeded", True, 1)
    shop.run(20)
    assert stuck.status.reason == "DeadlineExceeded"


def test_a_run_whose_spider_cannot_start_gives_way_after_a_minute(simulate):
    shop = simulate(maxConcurrentRuns=1)
    gone, sound = shop.add("gone", pages=None, priority=5), shop.add("sound")
    shop.run(50)
    gone.runs[1]["error"] = WorkerError("SpiderNotFound", "It is gone.")
    shop.run(5)
    assert (gone.status.reason, sound.status.phase) == ("SpiderNotFound", "Queued")
    shop.run(35)
    assert sound.status.phase == "Succeeded"


def test_a_lowered_cap_ends_no_run_and_starts_none_until_it_holds(simulate):
    shop = simulate(maxConcurrentRuns=3)
    for name, pages in {"a": 10, "b": 20, "c": 30, "d": 3}.items():
        shop.add(name, pages)
    shop.run(10)
    shop.spec["maxConcurrentRuns"] = 1
    shop.run(22)

    assert shop.phases() == {"Succeeded": 2, "Running": 1, "Queued": 1}
    shop.run(25)
    assert shop.phases() == {"Succeeded": 4}


def test_a_deploy_reaches_only_runs_that_have_not_begun_and_rewrites_no_crawl_at_rest(simulate):
    shop = simulate(maxConcurrentRuns=1)
    ended, running, queued = shop.add("a"), shop.add("b", pages=40), shop.add("c")
    nightly = shop.add("nightly", schedule="@daily")
    shop.run(35)
    writes = ended.writes, nightly.writes

    shop.spec |= {"code": {"bundle": V2}, "settings": {"DOWNLOAD_DELAY": 1}}
    shop.restart()
    shop.run(40)
    assert (ended.writes, nightly.writes) == writes
    assert [one.status.runs[0].code_version for one in (ended, running, queued)] == [
        V1[:12],
        V1[:12],
        V2[:12],
    ]

    ended.retry()
    shop.run(4)
    assert (ended.status.phase, ended.status.pinned.bundle) == ("Running", V1)
    ended.edit(run=1)
    shop.run(15)
    assert (ended.status.run, ended.status.code_version) == (2, V2[:12])

    shop.spec |= {"timeZone": "Asia/Tokyo", "store": {"retain": True}}
    shop.run(1)
    assert (nightly.status.next_schedule_time.hour, running.status.inherited.store) == (15, {"retain": True})


def test_a_run_that_could_not_start_takes_the_next_deploy(simulate):
    shop = simulate()
    broken = shop.add("broken", pages=None)
    shop.run(12)
    shop.spec["code"] = {"bundle": V2}
    shop.run(3)

    assert (broken.status.run, broken.status.pinned.bundle) == (1, V2)
    assert broken.status.store.code_version == V2[:12]


def test_only_a_run_that_is_held_up_takes_new_pod_settings_and_it_keeps_its_code(simulate):
    shop, pool = simulate(), {"nodeSelector": {"pool": "new"}}
    sound, stuck = shop.add("sound", pages=100), shop.add("stuck", pages=100)
    shop.run(20)
    stuck.pages, stuck.runs[1]["workers"] = None, 0
    shop.spec |= {"code": {"bundle": V2}, "workers": pool | {"max": 3}, "redis": pool}
    shop.run(3)

    taken, kept = stuck.status.inherited, sound.status.inherited
    assert stuck.status.pages and (taken.workers, taken.redis, taken.code.bundle) == (pool, pool, V1)
    assert (kept.workers, kept.redis) == ({}, {})


def test_a_queued_run_can_be_stopped_and_its_schedule_skips_meanwhile(simulate):
    shop = simulate(maxConcurrentRuns=1)
    shop.add("long", pages=1000)
    shop.run(8)
    waiting = shop.add("waiting", schedule="* * * * *")
    shop.run(120)
    assert (waiting.status.phase, waiting.status.run) == ("Queued", 1)
    assert "RunSkipped" in [one.reason for one in waiting.events]

    waiting.stop()
    shop.run(3)
    assert (waiting.status.reason, waiting.status.redis_asleep, waiting.runs) == ("ForcedStop", True, {})


def test_what_keeps_a_run_from_its_turn_is_named_and_holds_up_no_other(simulate):
    shop = simulate(maxConcurrentRuns=1)
    shop.spec, early = None, shop.add("early", pages=12)
    shop.run(2)
    assert (early.status.reason, early.status.is_stalled, early.status.store) == (
        "ProjectNotFound",
        True,
        None,
    )

    shop.spec = {"maxConcurrentRuns": 1}
    shop.run(5)
    assert (early.status.phase, early.status.reason) == ("Queued", "NoCode")

    apart = shop.add("apart", priority=1, store={"url": "s3://other"})
    shop.spec["code"] = {"bundle": V1}
    shop.run(10)
    assert (apart.status.reason, early.status.phase) == ("BundleInOtherStore", "Running")

    shop.spec = None
    shop.restart()
    shop.run(15)
    assert (early.status.phase, apart.status.reason) == ("Succeeded", "ProjectNotFound")
