"""When a Crawl cannot run, its status and an Event say why, and it can be ended."""

import json
import time
from datetime import datetime

import pytest

from testbed import shared_redis
from testbed.commands import CommandFailed

GOOD_CODE = "import scrapy\nclass Products(scrapy.Spider):\n    name = 'products'\n"


def config_map(name, code):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"shop.py": code}}


def condition(status, kind):
    return next(one for one in status["conditions"] if one["type"] == kind)


def test_status_and_an_event_name_each_cause_and_the_run_can_be_ended(namespace, site):
    start = {"startUrls": [site.url("/tree/3/0")], "settings": {"SCHEDULER_IDLE_BEFORE_CLOSE": 0}}
    shared = {"redis": shared_redis.URL_FROM}
    secret = {"env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "token"}}}]}
    cases = {
        "image": (
            shared | {"spider": {"name": "x", "image": "nowhere.invalid/shop:1"}},
            "nowhere.invalid/shop:1",
        ),
        "name": (shared | {"spider": {"name": "prodcts", "configMap": "good"}}, "It has: products."),
        "syntax": (shared | {"spider": {"name": "x", "configMap": "bad"}}, "SyntaxError"),
        "secret": (shared | {"workers": secret}, '"absent" not found'),
        "storage": ({"redis": {"storageClassName": "marble"}}, '"marble" not found'),
        "pattern": (shared | {"rules": {"follow": {"allow": ["("]}}}, "rules.follow.allow[0]"),
        "code": (shared | {"spider": {"name": "x", "configMap": "absent"}}, '"absent" is missing'),
        "url": ({"redis": {"urlFrom": {"name": "absent"}}}, 'Secret "absent" does not exist'),
        "account": (shared | {"workers": {"serviceAccountName": "root"}}, "allowedServiceAccounts"),
        "node": (shared | {"workers": {"nodeSelector": {"disk": "gold"}}}, "node affinity/selector"),
        "zone": (shared | {"schedule": "0 2 * * *", "timeZone": "Mars/Olympus"}, "Mars/Olympus"),
        "field": (shared | {"workers": {"affinity": {"nodeAfinity": {}}}}, "nodeAfinity"),
        "unit": (shared | {"workers": {"resources": {"limits": {"memory": "1GB"}}}}, "limits.memory: 1GB"),
        "label": ({"redis": {"labels": {"team": "Data Team"}}}, '"Data Team"'),
    }
    shared_redis.start(namespace)
    namespace.apply(config_map("good", GOOD_CODE), config_map("bad", "def broken(:\n"))
    for name, (spec, _) in cases.items():
        namespace.crawl(name, **start, **spec)

    for name, (_, cause) in cases.items():
        namespace.wait(lambda: cause in namespace.status(name).get("message", ""), cause)  # noqa: B023
        crawl = namespace.get("crawl", name)
        stalled = condition(crawl["status"], "Reconciling" if name == "node" else "Stalled")
        assert any(cause in message for _, message in namespace.events(name))
        assert stalled["status"] == "True"
        times = (stalled["lastTransitionTime"], crawl["metadata"]["creationTimestamp"])
        print(name, datetime.fromisoformat(times[0]) - datetime.fromisoformat(times[1]), stalled["reason"])
    listed = {
        row["name"]: row for row in map(json.loads, namespace.crawlfleet("list", "--json").splitlines())
    }
    assert "Mars/Olympus" in listed["zone"]["stalledBy"]
    assert namespace.status("storage")["desiredWorkers"] == namespace.status("label")["desiredWorkers"] == 0
    assert namespace.status("node")["limitedBy"] == "unschedulable pods"
    assert shared_redis.PASSWORD not in json.dumps(namespace.get("crawls,events")) + namespace.explain()

    namespace.kubectl("delete", "crawl", *(set(cases) - {"storage", "syntax", "image", "node", "url"}))
    namespace.crawlfleet("stop", "image")
    stopped_at = time.time()
    namespace.edit("node", activeDeadlineSeconds=1, run=1)
    assert "has ended as Failed" in namespace.crawlfleet("stop", "url")
    assert namespace.wait_for("node", run=2, phase="Failed")["runs"][0]["reason"] == "DeadlineExceeded"
    assert "DeadlineExceeded" in dict(namespace.events("node"))
    namespace.edit("storage", redis={"storageClassName": "standard"})
    namespace.edit("syntax", spider={"name": "products"})
    namespace.apply(config_map("bad", GOOD_CODE + "    def parse(self, response): yield {}\n"))
    assert [namespace.finish(name)["items"] for name in ("storage", "syntax")] == [3, 1]

    status = namespace.finish("image")
    assert (status["phase"], status["reason"], status["desiredWorkers"]) == ("Failed", "ForcedStop", 0)
    assert datetime.fromisoformat(status["completionTime"]).timestamp() - stopped_at < 60
    assert "ForcedStop" in dict(namespace.events("image"))


def test_a_site_that_refuses_every_connection_fails_the_crawl(namespace):
    settings = {"SCHEDULER_IDLE_BEFORE_CLOSE": 0, "RETRY_TIMES": 0}
    namespace.crawl("closed", startUrls=["http://127.0.0.1:8000/"], settings=settings)

    status = namespace.finish("closed")

    assert (status["phase"], status["reason"]) == ("Failed", "NothingFetched")
    assert "refused" in status["message"].lower()
    assert condition(status, "Stalled")["status"] == "True"
    with pytest.raises(CommandFailed, match="exited with 1"):
        namespace.crawlfleet("watch", "closed")
    assert "refused" in namespace.crawlfleet("failures", "closed").lower()
    with pytest.raises(
        CommandFailed, match=r'error: namespace "\S+" has no Crawl "close". It has: closed.\n$'
    ):
        namespace.crawlfleet("items", "close")


def test_a_crawl_takes_over_nothing_that_is_not_its_own(namespace):
    namespace.kubectl("create", "secret", "generic", "shop-redis", "--from-literal=password=precious")
    before = namespace.get("secret", "shop-redis")

    namespace.crawl("shop", continuous=True)

    assert 'Secret "shop-redis"' in namespace.wait_for("shop", reason="NameTaken")["message"]
    assert namespace.get("secret", "shop-redis") == before
    assert not namespace.get("statefulsets,deployments")["items"]
