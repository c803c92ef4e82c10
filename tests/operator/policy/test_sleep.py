"""When the Redis of a Crawl with a store is stopped, and what starts it."""

import pytest

from crawlfleet_frontier.state import Outcome
from crawlfleet_operator import names
from crawlfleet_operator.observed import StoreAccess
from crawlfleet_operator.policy import requeue
from crawlfleet_operator.status import Trouble
from kit.crawls import WithStore

RUNNING = {"store": "s3://datasets", "workers": 1, "queued": 1}
SEALED = {"store": "s3://datasets", "outcome": Outcome(True, "finished"), "ended_at": 5000, "sealed_at": 5000}


def ended(**spec):
    crawl = WithStore(store={}, **spec)
    for state in (None, None, RUNNING, SEALED, SEALED):
        crawl.step(state=state)
    assert crawl.crawl.status.phase == "Succeeded"
    return crawl


def test_redis_sleeps_soon_after_the_seal_and_nothing_changes_until_a_rerun():
    crawl = ended()
    assert not crawl.step(14, SEALED).redis_asleep
    asleep = crawl.step(1, SEALED)

    assert asleep.redis_asleep
    assert crawl.child("StatefulSet")["replicas"] == 0
    assert [one.status for one in asleep.conditions if one.type == "RedisReachable"] == ["True"]
    starting = StoreAccess(asleep.store.place, trouble=Trouble("StoreStarting", ""))
    assert crawl.step(3600) == crawl.step(1, store=starting) == asleep
    assert crawl.store_task is None

    crawl.edit(run=1)
    woken = crawl.step()
    assert (woken.run, woken.reason, woken.sealed, woken.desired_workers) == (2, "Starting", False, 0)
    assert crawl.child("StatefulSet")["replicas"] == 1


def test_a_run_that_the_operator_sealed_is_looked_at_again_soon_so_that_redis_sleeps():
    crawl = WithStore(store={})
    for state in (None, None, RUNNING, SEALED | {"sealed_at": None}, SEALED):
        status = crawl.step(state=state, unsealed_runs=None)

    assert (status.phase, status.awake_until, crawl.store_task) == ("Succeeded", None, None)
    assert requeue.after_seconds(crawl.crawl, crawl.now, is_troubled=False) < 2


def test_a_scheduled_crawl_has_no_redis_until_its_time():
    crawl = WithStore(store={}, schedule="0 13 * * *")

    assert crawl.crawl.status.redis_asleep
    assert crawl.step(3599).redis_asleep
    assert not crawl.step(1).redis_asleep


def test_a_request_gives_a_minute_from_the_first_answer_and_a_reopened_run_is_followed():
    crawl = ended()
    crawl.step(15, SEALED)
    crawl.ask_for_redis("first")
    waking = crawl.step(), crawl.step(300, unreadable=Trouble("RedisUnreachable", ""))
    assert [(one.redis_asleep, one.wake_request) for one in waking] == [(False, None)] * 2
    assert crawl.step(state=SEALED).wake_request == "first"
    assert not crawl.step(59, SEALED).redis_asleep

    reopened = crawl.step(600, RUNNING)
    assert (reopened.phase, reopened.sealed, reopened.desired_workers) == ("Running", False, 1)
    (container,) = crawl.child("Deployment")["template"]["spec"]["containers"]
    assert container["envFrom"] == [{"prefix": "FLEET_STORE_", "secretRef": {"name": names.STORE}}]
    crawl.step(state=SEALED)
    assert crawl.step(15, SEALED).redis_asleep


@pytest.mark.parametrize(
    ("spec", "observed"),
    [
        ({"redis": {"urlFrom": {"name": "mine"}}}, {"state": SEALED}),
        ({}, {"state": SEALED, "unsealed_runs": 1}),
        ({}, {"unreadable": Trouble("RedisUnreachable", "")}),
    ],
    ids=["the user's", "with an earlier run unsealed", "unread"],
)
def test_some_redis_servers_never_sleep(spec, observed):
    crawl = ended(**spec)

    assert not any(crawl.step(600, **observed).redis_asleep for _ in range(3))
