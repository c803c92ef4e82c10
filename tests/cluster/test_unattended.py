"""A Crawl that the operator cannot look after says so, and can still be paused."""

import json

import pytest

from testbed.client import RELEASE
from testbed.commands import CommandFailed

pytestmark = [pytest.mark.disruptive, pytest.mark.slow]

SETTINGS = {"DOWNLOAD_DELAY": 0, "SCHEDULER_IDLE_BEFORE_CLOSE": 0}


def test_a_crawl_without_a_working_operator(cluster, namespace, site, cleanup):
    def is_stalled():
        conditions = namespace.status("chain")["conditions"]
        return any((one["type"], one["status"]) == ("Stalled", "True") for one in conditions)

    cleanup(cluster.install)
    namespace.crawl("chain", startUrls=[site.url("/chain/100000/0.1/0")], settings=SETTINGS)
    namespace.wait_for("chain", pages=1)

    role = json.loads(cluster.kubectl("get", "clusterrole", f"{RELEASE}-{RELEASE}", "-o", "json"))
    fewer = [rule for rule in role["rules"] if "networkpolicies" not in rule["resources"]]
    patch = ("patch", "clusterrole", role["metadata"]["name"], "--field-manager=helm", "-p")
    cluster.kubectl(*patch, json.dumps({"rules": fewer}))
    try:
        assert "networkpolicies" in namespace.wait_for("chain", reason="OperatorFailed")["message"]
        assert is_stalled()
        namespace.wait(lambda: "OperatorFailed" in dict(namespace.events("chain")), "the Event")
    finally:
        cluster.kubectl(*patch, json.dumps({"rules": role["rules"]}))
    namespace.wait(lambda: not is_stalled(), "the recovery")

    cluster.uninstall()
    namespace.crawl("new", startUrls=[site.url("/chain/1/0")])
    assert "Paused chain" in namespace.crawlfleet("pause", "chain")
    fetched = len(site.hits())
    namespace.wait(lambda: "NoOperator" in namespace.crawlfleet("list", "--json"), "the missing operator")
    with pytest.raises(CommandFailed, match="No operator has answered"):
        namespace.crawlfleet("items", "new")
    assert len(site.hits()) <= fetched + 2  # In that minute, it would have fetched hundreds.
    namespace.crawlfleet("resume", "chain")
    namespace.wait(lambda: len(site.hits()) > fetched + 5, "more pages")
