"""What only a real kubelet can show. The site runs outside the guest, which spares the emulator."""

from collections import Counter
from collections.abc import Iterator

import pytest

from testbed.cluster import Cluster, running
from testbed.namespace import Namespace
from testbed.site import Site

from . import node
from .layout import NAME
from .node import SECONDS

SETTINGS = {"DOWNLOAD_DELAY": 0, "SCHEDULER_IDLE_BEFORE_CLOSE": 1}
ONE = {"max": 1}
REDIS = {"storageClassName": NAME, "storage": "2Gi"}

# A pod's /tmp outlives its container.
GREEDY_SPIDER = """
from pathlib import Path
import scrapy

class Greedy(scrapy.Spider):
    name = "greedy"

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")
        if response.url.endswith("/20") and not Path("/tmp/died").exists():
            Path("/tmp/died").touch()
            self.hoard = b"x" * 2**30
"""

STRANGER = f"""
apiVersion: v1
kind: Pod
metadata: {{name: stranger}}
spec:
  nodeName: {NAME}
  terminationGracePeriodSeconds: 1
  securityContext: {{runAsNonRoot: true, runAsUser: 1000, seccompProfile: {{type: RuntimeDefault}}}}
  containers:
    - name: main
      image: $IMAGE
      command: [sleep, infinity]
      securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}
"""

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    with running() as cluster, node.joined(cluster):
        yield cluster


@pytest.fixture
def namespace(cluster: Cluster) -> Iterator[Namespace]:
    with cluster.namespace() as namespace:
        yield namespace


def tree(site: Site, folder: str, pages: int) -> list[str]:
    return sorted(site.url(f"{folder}/{number}") for number in range(pages))


def stored(namespace: Namespace, crawl: str) -> list[str]:
    return sorted(item["url"] for item in namespace.items(crawl))


def test_a_crawl_ends_with_the_exact_items(namespace: Namespace) -> None:
    site = Site(namespace)
    namespace.crawl("main", startUrls=[site.url("/tree/50/0")], settings=SETTINGS, redis=REDIS, workers=ONE)

    namespace.wait_for("main", SECONDS, workers=1)
    assert [pod["spec"]["nodeName"] for pod in namespace.pods("worker") + namespace.pods("redis")] == 2 * [
        NAME
    ]

    assert namespace.finish("main", SECONDS)["phase"] == "Succeeded"
    assert stored(namespace, "main") == tree(site, "/tree/50", 50)
    assert len(site.hits()) == 50


def test_a_crawl_goes_on_after_a_drain_of_its_node(cluster: Cluster, namespace: Namespace) -> None:
    site = Site(namespace)
    namespace.crawl(
        "drained",
        startUrls=[site.url("/tree/60/4/0")],
        settings=SETTINGS | {"CONCURRENT_REQUESTS": 4},
        redis=REDIS,
        workers=ONE,
    )
    namespace.wait_for("drained", SECONDS, items=3)

    cluster.kubectl("drain", NAME, "--delete-emptydir-data", f"--timeout={SECONDS}s")
    try:
        namespace.wait(
            lambda: "unschedulable" in namespace.status("drained")["message"], "the cause", SECONDS
        )
        assert site.count_hits() < 60
    finally:
        cluster.kubectl("uncordon", NAME)

    assert namespace.finish("drained", SECONDS)["phase"] == "Succeeded"
    assert stored(namespace, "drained") == tree(site, "/tree/60/4", 60)


def test_only_a_pod_with_the_client_label_reaches_redis(namespace: Namespace) -> None:
    # No worker can be placed, so the run waits with its Redis awake.
    nowhere = {"nodeSelector": {"kubernetes.io/hostname": "nowhere"}}
    namespace.crawl("guarded", startUrls=["http://site:8000/"], redis=REDIS, workers=nowhere)
    namespace.wait(lambda: namespace.pods("redis"), "Redis's pod", SECONDS)
    (redis,) = namespace.pods("redis")
    namespace.apply(STRANGER.replace("$IMAGE", redis["spec"]["containers"][0]["image"]))
    namespace.kubectl(
        "wait", "--for=condition=Ready", "pod/stranger", "pod/guarded-redis-0", f"--timeout={SECONDS}s"
    )

    def ping() -> str:
        return namespace.kubectl(
            "exec", "stranger", "--", "sh", "-c", "redis-cli -t 3 -h guarded-redis ping 2>&1 || :"
        )

    assert "timed out" in ping()

    namespace.kubectl("label", "pod", "stranger", "crawlfleet.dev/redis-client=guarded")
    namespace.wait(lambda: "NOAUTH" in ping(), "Redis's answer", SECONDS)

    namespace.kubectl("label", "pod", "stranger", "crawlfleet.dev/redis-client=another", "--overwrite")
    namespace.wait(lambda: "timed out" in ping(), "Redis's silence", SECONDS)


def test_an_out_of_memory_kill_loses_and_doubles_no_item(namespace: Namespace) -> None:
    site = Site(namespace)
    namespace.kubectl("create", "configmap", "greedy", f"--from-literal=greedy.py={GREEDY_SPIDER}")
    namespace.crawl(
        "greedy",
        startUrls=[site.url("/tree/60/0")],
        spider={"name": "greedy", "configMap": "greedy"},
        settings=SETTINGS,
        redis=REDIS,
        workers={"max": 1, "resources": {"limits": {"memory": "256Mi"}}},
    )

    ends = "jsonpath={.items[*].status.containerStatuses[*].lastState.terminated.reason}"
    namespace.wait(lambda: "OOMKilled" in namespace.kubectl("get", "pods", "-o", ends), "the kill", SECONDS)

    status = namespace.finish("greedy", SECONDS)
    assert (status["phase"], status["failures"]) == ("Succeeded", 0)
    assert stored(namespace, "greedy") == tree(site, "/tree/60", 60)
    assert Counter(hit.path for hit in site.hits())["/tree/60/20"] == 2
