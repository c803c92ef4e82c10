"""`make bench-operator`: how soon a Crawl first fetches, and what many Crawls cost the operator.

With the argument `project`, it measures a project of 2,000 Crawls at rest.
"""

import asyncio
import os
import re
import sys
import time
from collections import Counter
from statistics import median

from kubernetes.aio.client import ApiClient

from crawlfleet_operator.kube.api import Api, log_in
from testbed import shared_redis
from testbed.client import RELEASE, ClusterClient
from testbed.cluster import Cluster, running
from testbed.namespace import Namespace, Object
from testbed.site import Site

CRAWLS, RUNNING = 200, 20
RESTING, PAST_RUNS, SETTLING_SECONDS = 2000, 30, 600
QUIET_SECONDS = 150  # Longer than the operator ever leaves a Crawl alone.


def seconds_to_first_fetch(cluster: Cluster) -> float:
    with cluster.namespace() as namespace:
        site, started = Site(namespace), time.time()
        namespace.crawl(
            "first", startUrls=[site.url("/tree/1/0")], settings={"SCHEDULER_IDLE_BEFORE_CLOSE": 0}
        )
        namespace.finish("first")
        return site.hits()[0].at - started


def crawl(name: str, **spec: object) -> Object:
    whole = spec | {"redis": shared_redis.URL_FROM}
    return {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": name}, "spec": whole}


def phases(namespace: Namespace) -> Counter[str]:
    return Counter(namespace.kubectl("get", "crawls", "-o", "jsonpath={.items[*].status.phase}").split())


def operator_metric(cluster: ClusterClient, name: str) -> float:
    path = f"/api/v1/namespaces/{RELEASE}/services/{RELEASE}-metrics:http/proxy/metrics"
    return sum(
        map(float, re.findall(rf"(?m)^{name}(?:{{.*}})? (\S+)", cluster.kubectl("get", "--raw", path)))
    )


def writes(cluster: ClusterClient) -> Counter[str]:
    """By the API server's own count, so a write that changes nothing shows too."""
    counts = Counter[str]()
    for labels, count in re.findall(
        r"(?m)^apiserver_request_total{(.*)} (\d+)", cluster.kubectl("get", "--raw", "/metrics")
    ):
        label = dict(re.findall(r'(\w+)="(.*?)"', labels))
        if label["verb"] not in ("GET", "LIST", "WATCH", "CONNECT") and label["resource"] not in (
            "leases",
            "nodes",
            "selfsubjectrulesreviews",
        ):
            counts[f"{label['verb']} {label['resource']}/{label['subresource']}"] += int(count)
    return counts


def idle_versions(namespace: Namespace) -> dict[str, str]:
    found = (one["metadata"] for one in namespace.get("crawls")["items"])
    return {one["name"]: one["resourceVersion"] for one in found if not one["name"].startswith("busy")}


def measure_many_crawls(cluster: Cluster, namespace: Namespace) -> None:
    site = Site(namespace)
    shared_redis.start(namespace)
    start = [site.url("/tree/100000/0")]
    resting: list[Object] = [{"suspend": True}, {"schedule": "@yearly"}]
    namespace.apply(
        *(crawl(f"resting-{n}", startUrls=start, **resting[n % 2]) for n in range(CRAWLS - RUNNING))
    )
    namespace.apply(
        *(crawl(f"busy-{n}", startUrls=start, settings={"DOWNLOAD_DELAY": 1}) for n in range(RUNNING))
    )
    namespace.wait(lambda: phases(namespace)["Running"] == RUNNING, "the running Crawls", seconds=600)
    namespace.wait(lambda: phases(namespace).total() == CRAWLS, "every Crawl's status")
    time.sleep(10)

    versions, written = idle_versions(namespace), writes(cluster)
    cpu, started = operator_metric(cluster, "process_cpu_seconds_total"), time.monotonic()
    time.sleep(QUIET_SECONDS)
    cpu = operator_metric(cluster, "process_cpu_seconds_total") - cpu
    seconds = time.monotonic() - started
    print(f"Phases: {dict(phases(namespace))}")
    print(f"Operator memory: {operator_metric(cluster, 'process_resident_memory_bytes') / 1e6:.0f} MB")
    print(f"Operator CPU: {cpu / seconds:.2f} cores")
    print(f"Writes in {seconds:.0f} s, by anyone: {dict(writes(cluster) - written)}")
    print(f"Resting Crawls that changed: {len(versions.items() - idle_versions(namespace).items())}")

    for number in range(RUNNING):
        namespace.edit(f"busy-{number}", suspend=True)
    namespace.wait(lambda: not namespace.pods("worker"), "the last worker's end")
    time.sleep(10)
    written = writes(cluster)
    time.sleep(QUIET_SECONDS)
    print(f"Writes in {QUIET_SECONDS} s with none running: {dict(writes(cluster) - written)}")


async def make_copies(namespace: Namespace, originals: list[Object]) -> None:
    """Each gets its original's status, which takes a fraction of the time that 2,000 runs would."""
    os.environ["KUBECONFIG"] = namespace.cluster.env["KUBECONFIG"]
    async with ApiClient(await log_in()) as client:
        api = Api(client, namespace.name)

        async def copy(numbers: range) -> None:
            for number in numbers:
                original, name = originals[number % len(originals)], f"copy-{number}"
                made = await api.apply("crawls", original | {"metadata": {"name": name}})
                assert made
                metadata, status = made["metadata"], original["status"]
                status = status | {"store": status["store"] | {"owner": metadata["uid"]}}
                await api.replace_status("crawls", name, metadata["resourceVersion"], status)

        await asyncio.gather(*(copy(range(len(originals) + first, RESTING, 8)) for first in range(8)))


def make_a_resting_project(cluster: Cluster, namespace: Namespace) -> None:
    spec = {"maxConcurrentRuns": 5, "settings": {"SCHEDULER_IDLE_BEFORE_CLOSE": 0}}
    project = {"apiVersion": "crawlfleet.dev/v1", "kind": "CrawlProject", "metadata": {"name": "shop"}}
    namespace.apply(project | {"spec": spec})
    member = {"project": "shop", "startUrls": [Site(namespace).url("/tree/3/0")]}
    namespace.crawl("ended", **member)
    namespace.crawl("nightly", **member, schedule="@yearly")
    namespace.wait_for("ended", seconds=240, phase="Succeeded", redisAsleep=True)
    ended, nightly = namespace.get("crawl", "ended"), namespace.get("crawl", "nightly")
    history = [ended["status"]["runs"][0] | {"run": run + 1} for run in range(PAST_RUNS)]
    ended["status"] |= {"run": PAST_RUNS, "runs": history}

    cluster.operator.kubectl("scale", "deployment", RELEASE, "--replicas=0")
    cluster.operator.wait(lambda: not cluster.operator.pods("operator"), "the operator's end")
    try:
        asyncio.run(make_copies(namespace, [ended, nightly]))
    finally:
        cluster.operator.kubectl("scale", "deployment", RELEASE, "--replicas=1")


def measure_a_resting_project(cluster: Cluster, namespace: Namespace) -> None:
    make_a_resting_project(cluster, namespace)
    started = time.monotonic()
    namespace.wait(lambda: namespace.get("crawlproject", "shop")["status"]["crawls"] == RESTING, seconds=300)
    print(
        f"The operator knew all {RESTING} Crawls {time.monotonic() - started:.0f} s after its start",
        flush=True,
    )
    earlier, written = Counter[str](), writes(cluster)
    while written != earlier:  # It records each copy's store once.
        if time.monotonic() - started > SETTLING_SECONDS:
            sys.exit(f"The writes have not ended in {SETTLING_SECONDS} s.\n{namespace.explain()}")
        time.sleep(10)
        earlier, written = written, writes(cluster)
        memory = operator_metric(cluster, "process_resident_memory_bytes")
        print(f"Settling, at {memory / 1e6:.0f} MB: {dict(written - earlier)}", flush=True)

    cpu, started = operator_metric(cluster, "process_cpu_seconds_total"), time.monotonic()
    time.sleep(QUIET_SECONDS)
    cpu = operator_metric(cluster, "process_cpu_seconds_total") - cpu
    seconds = time.monotonic() - started
    print(f"Operator memory: {operator_metric(cluster, 'process_resident_memory_bytes') / 1e6:.0f} MB")
    print(f"Operator CPU: {cpu / seconds:.2f} cores")
    print(f"Writes in {seconds:.0f} s, by anyone: {dict(writes(cluster) - written)}")
    print(f"Phases: {dict(phases(namespace))}", flush=True)


def main() -> None:
    with running() as cluster:
        if sys.argv[1:] == ["project"]:
            with cluster.namespace() as namespace:
                measure_a_resting_project(cluster, namespace)
            return
        times = sorted(seconds_to_first_fetch(cluster) for _ in range(5))
        print(
            f"From apply to the first page: {median(times):.1f} s ({times[0]:.1f} to {times[-1]:.1f})",
            flush=True,
        )
        with cluster.namespace() as namespace:
            measure_many_crawls(cluster, namespace)


if __name__ == "__main__":
    main()
