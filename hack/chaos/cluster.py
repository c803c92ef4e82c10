"""Pods are deleted with no grace, while two Crawls of a project take their turns under two operators."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from unittest.mock import patch

from crawlfleet._kube.access import Access
from crawlfleet._kube.api import Cluster as Api
from localcluster import ClusterError
from testbed import postgres
from testbed.client import RELEASE
from testbed.cluster import Cluster, running
from testbed.namespace import Namespace
from testbed.site import Site

from . import braid
from .outcome import Answer, Outcome, plan

FAULTS = 60
SHARES = {"worker": 10, "redis": 4, "operator": 4, "store": 1, "postgres": 1}
_CRAWLS = ("first", "second")
_REDIS_MEMORY, _MAXMEMORY = "32Mi", 19 * 2**20
_STALL_SECONDS = 180
_WITHOUT_RECOVERY = """
WORKDIR /usr/local/lib/python3.11/site-packages/crawlfleet_frontier/lua
RUN grep -qF 'workers.recover()' sync.lua && sed -i 's/workers.recover()/(now + 1000)/' sync.lua
"""


@contextmanager
def prepared(*, control: bool) -> Iterator[Callable[[int, int], Outcome]]:
    def crawl_in_new_namespace(seed: int, faults: int) -> Outcome:
        with cluster.namespace() as namespace:
            return crawl(namespace, seed, faults)

    with running() as cluster:
        if control:
            cluster.derive("crawlfleet:without-recovery", _WITHOUT_RECOVERY)
        with two_operators(cluster, *(("--set", "image.tag=without-recovery") if control else ())):
            yield crawl_in_new_namespace


@contextmanager
def two_operators(cluster: Cluster, *options: str) -> Iterator[None]:
    cluster.install("--set", "operator.replicas=2", *options)
    try:
        yield
    finally:
        cluster.install()


def crawl(namespace: Namespace, seed: int, faults: int) -> Outcome:
    rng, site = Random(seed), Site(namespace)
    postgres.start(namespace)
    _deploy(namespace, site)
    planned, outcome = plan(rng, SHARES, faults), Outcome(set(), [], {}, Counter())
    try:
        for turn, name in enumerate(_CRAWLS):
            namespace.wait_for(name, _STALL_SECONDS, pages=1)
            for component in planned[turn :: len(_CRAWLS)]:
                _wait_for_hits(namespace, site, rng.randint(1, 200))
                _kill(namespace, name, component, rng)
                outcome.figures[f"kill_{component}"] += 1
                status = namespace.status(name)
                has_spilled = status["queued"] * braid.REQUEST_BYTES > status["redisMemory"]["used"]
                outcome.figures["Kills with requests in the store"] += has_spilled
            root = braid.root(name, _MAXMEMORY)
            outcome.pages |= {f"{root}{number}" for number in range(site.end_braid(name))}
            namespace.finish(name, 2 * _STALL_SECONDS)
    except ClusterError as error:
        outcome.findings.append(str(error))
        return outcome

    outcome.ledger = [Answer(hit.path, hit.at) for hit in site.hits()]
    with patch.dict(os.environ, KUBECONFIG=namespace.cluster.env["KUBECONFIG"]):
        store = Access(Api(namespace.name, None)).store({})
        for name in _CRAWLS:
            braid.add_stored(outcome, store, name)
    rows = postgres.query(namespace, "SELECT item - 'ballast' FROM test")
    outcome.outputs["table"] = braid.answers(row for (row,) in rows)
    turns = [answer.path.split("/")[2] for answer in outcome.ledger]
    if turns != sorted(turns, key=_CRAWLS.index):
        outcome.findings.append("two runs fetched at once, under maxConcurrentRuns: 1")
    return outcome


def _deploy(namespace: Namespace, site: Site) -> None:
    project = {
        "maxConcurrentRuns": 1,
        "code": {"configMap": "code"},
        "settings": braid.SETTINGS | {"CONCURRENT_REQUESTS": 12, "FLEET_LEASE_SECONDS": 5},
        "workers": {
            "min": 3,
            "max": 3,
            "env": [{"name": "FLEET_SETTING_FLEET_POSTGRES_URL", "value": postgres.URL}],
        },
        "redis": {"memory": _REDIS_MEMORY},
    }
    namespace.apply(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "code"},
            "data": {"spider.py": braid.SPIDER},
        },
        {
            "apiVersion": "crawlfleet.dev/v1",
            "kind": "CrawlProject",
            "metadata": {"name": "chaos"},
            "spec": project,
        },
    )
    for turn, name in enumerate(_CRAWLS):
        start = site.url(f"{braid.root(name, _MAXMEMORY)}0")
        namespace.crawl(name, project="chaos", spider={"name": "test"}, startUrls=[start], priority=-turn)


def _wait_for_hits(namespace: Namespace, site: Site, more: int) -> None:
    """Time is counted in the site's hits, so a seed means the same on a fast machine and a slow one."""
    target = site.count_hits() + more
    namespace.wait(lambda: site.count_hits() >= target, "the next pages", _STALL_SECONDS)


def _kill(namespace: Namespace, crawl: str, component: str, rng: Random) -> None:
    """Of the operators, it is the one that holds the Lease, so the other must take over."""
    home = Namespace(namespace.cluster, RELEASE) if component == "operator" else namespace

    def victims() -> list[str]:
        pods = (pod["metadata"] for pod in home.pods(component) if pod["status"]["phase"] == "Running")
        names = [one["name"] for one in pods if one["labels"].get("crawlfleet.dev/crawl", crawl) == crawl]
        if component == "operator":
            return [
                name for name in names if name == home.get("lease", RELEASE)["spec"].get("holderIdentity")
            ]
        return names

    home.kill(rng.choice(namespace.wait(victims, f"a pod of the {component}", _STALL_SECONDS)))
