"""Pods as a kubelet or the node controller leaves them."""

from datetime import UTC, datetime, timedelta

import pytest

from crawlfleet_operator import names
from crawlfleet_operator.kube.api import Api
from crawlfleet_operator.kube.cache import LabelledCache, ObjectCache
from crawlfleet_operator.observation import pods
from crawlfleet_operator.observed import Pods
from kit.crawls import Simulation

CRAWL, NOW = Simulation().crawl, datetime.now(UTC)
RUNNING = {"running": {"startedAt": NOW.isoformat()}}
CUT_OFF = [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]
UNPLACED = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"}]


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


def pod(component="worker", name="one", phase="Running", conditions=(), metadata=None, **container):
    own = {"name": name, "labels": {names.COMPONENT_LABEL: component}, "creationTimestamp": ago(60)}
    containers = [{"name": component, "restartCount": 1, "state": RUNNING} | container]
    status = {"phase": phase, "conditions": list(conditions), "containerStatuses": containers}
    return {"metadata": own | (metadata or {}), "spec": {"nodeName": "node-7"}, "status": status}


@pytest.fixture
def observe(with_api):
    async def job(client, _):
        return await pods.observe(ObjectCache(Api(client, "team"), CRAWL.metadata), "shop", NOW)

    return lambda *found: with_api({("GET", "/pods"): (200, {"items": found})}, job)


@pytest.mark.parametrize(("phase", "code"), [("Failed", 137), ("Succeeded", 0)])
def test_an_evicted_worker_is_no_trouble(observe, phase, code):
    assert observe(pod(phase=phase, state={"terminated": {"exitCode": code}})) == Pods()


@pytest.mark.parametrize(
    ("ending", "is_crash"),
    [({"exitCode": 0}, False), ({"exitCode": 255, "reason": "Unknown"}, False), ({"exitCode": 1}, True)],
)
def test_a_worker_that_was_stopped_or_whose_node_restarted_has_not_crashed(observe, ending, is_crash):
    assert bool(observe(pod(lastState={"terminated": ending})).worker_trouble) == is_crash


def test_a_worker_is_lost_only_if_its_kubelet_did_not_make_it_unready(observe):
    gated = [CUT_OFF[0] | {"reason": "ReadinessGatesNotReady"}, CUT_OFF[1]]
    seen = observe(pod(name="lost", conditions=CUT_OFF), pod(name="gated", conditions=gated))

    assert (seen.running, seen.lingering, seen.lost) == (1, 2, ("lost",))


@pytest.mark.parametrize(("seconds", "reason"), [(60, "WaitingForNode"), (601, "Unschedulable")])
def test_a_wait_for_a_node_is_a_fault_only_after_ten_minutes(observe, seconds, reason):
    waiting = {"conditions": UNPLACED, "metadata": {"creationTimestamp": ago(seconds)}, "state": {}}
    seen = observe(pod(**waiting), pod("redis", **waiting))

    assert seen.unschedulable == seen.redis_trouble == (reason, "0/3 nodes")


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        ("Pulled Created Started Unhealthy!", None),
        ("FailedMount! Pulling", None),
        ("FailedMount!", "FailedMount"),
        ("Pulled Failed!", "Failed"),
    ],
)
def test_a_warning_explains_a_pending_pod_only_while_it_holds_the_pod_back(with_api, events, reason):
    async def job(client, _):
        return await pods.observe(ObjectCache(Api(client, "team"), CRAWL.metadata), "shop", NOW)

    starting = {"phase": "Pending", "metadata": {"uid": "1"}, "state": {}}
    told = [
        {
            "reason": one.rstrip("!"),
            "type": "Warning" if "!" in one else "Normal",
            "lastTimestamp": ago(9 - n),
        }
        for n, one in enumerate(events.split())
    ]
    found = {"/pods": [pod(**starting), pod("redis", "shop-redis-0", **starting)], "/events": told}
    seen = with_api({("GET", path): (200, {"items": items}) for path, items in found.items()}, job)

    assert seen.worker_trouble == seen.redis_trouble == (reason and (reason, ""))


@pytest.mark.parametrize("server", ["redis", "store"])
@pytest.mark.parametrize(
    ("sign", "is_lost"),
    [
        ({"conditions": CUT_OFF}, True),
        ({"metadata": {"deletionTimestamp": ago(300)}}, True),
        ({"metadata": {"deletionTimestamp": ago(-20)}}, False),
    ],
)
def test_a_server_on_a_lost_node_says_how_to_free_its_volume(with_api, server, sign, is_lost):
    async def job(client, _):
        cache = LabelledCache(Api(client, "team"), "")
        return await pods.of_stateful_set(cache, "own", await pods.current(cache), NOW)

    trouble = with_api({("GET", "/pods"): (200, {"items": [pod(server, "own-0", **sign)]})}, job)

    assert "kubectl taint node node-7" in trouble.message if is_lost else trouble is None
