"""What the status says when Redis is emptied, full or out of the operator's reach."""

from testbed import shared_redis
from testbed.client import IMAGE

SETTINGS = {"DOWNLOAD_DELAY": 0, "SCHEDULER_IDLE_BEFORE_CLOSE": 0}

BULKY = """
import os, scrapy
class Bulky(scrapy.Spider):
    name = "bulky"
    def parse(self, response):
        yield {"url": response.url, "bulk": os.urandom(40_000).hex()}
        yield from response.follow_all(css="a")
"""


def test_an_emptied_redis_fails_the_run_and_a_rerun_starts_afresh(namespace, site, open_redis):
    namespace.crawl("lost", startUrls=[site.url("/chain/1000/0.2/0")], settings=SETTINGS)
    namespace.wait_for("lost", pages=3)

    open_redis("lost").flushall()

    status = namespace.finish("lost")
    assert (status["phase"], status["reason"], status["desiredWorkers"]) == ("Failed", "StateLost", 0)
    namespace.edit("lost", startUrls=[site.url("/tree/4/0")])
    namespace.crawlfleet("rerun", "lost")
    status = namespace.wait_for("lost", run=2, phase="Succeeded")
    assert [(run["run"], run["reason"]) for run in status["runs"]] == [(1, "StateLost"), (2, "finished")]
    assert len(namespace.items("lost")) == 4


def test_the_count_holds_while_the_operator_alone_cannot_reach_redis(namespace, site, open_redis):
    shared_redis.start(namespace)
    settings = SETTINGS | {"CONCURRENT_REQUESTS": 1}
    start = [site.url("/tree/5000/0.3/0")]
    workers = {"max": 2, "requestsPerWorker": 1}
    namespace.crawl("cut", startUrls=start, settings=settings, workers=workers, redis=shared_redis.URL_FROM)
    namespace.wait_for("cut", workers=2)
    client = open_redis("cut")

    # The operator's next connection is refused, while the workers keep theirs.
    namespace.wait(lambda: len({hit.client for hit in site.hits()}) == 2, "both workers")
    client.config_set("maxclients", 1)
    # The oldest connection is the operator's, since it begins the run before it starts a worker.
    client.client_kill_filter(_id=min(int(one["id"]) for one in client.client_list()))

    status = namespace.wait_for("cut", reason="RedisUnreachable")
    reachable = next(one for one in status["conditions"] if one["type"] == "RedisReachable")
    assert (reachable["status"], status["phase"], status["desiredWorkers"]) == ("False", "Running", 2)
    assert "max number of clients" in reachable["message"]
    hits = site.count_hits()
    namespace.wait(lambda: site.count_hits() > hits + 10, "more pages")
    assert len(namespace.pods("worker")) == 2
    client.config_set("maxclients", 1000)
    namespace.wait_for("cut", reason="", pages=hits)

    assert client.dbsize()
    namespace.kubectl("delete", "crawl", "cut")
    namespace.wait(lambda: not client.dbsize(), "the removal of the Crawl's keys")


def test_a_full_redis_is_named_and_more_memory_goes_on_from_there(namespace, site):
    namespace.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": {"s.py": BULKY}}
    )
    spider, start = {"name": "bulky", "configMap": "code"}, [site.url("/tree/700/0")]
    namespace.crawl(
        "full",
        startUrls=start,
        spider=spider,
        settings=SETTINGS,
        redis={"memory": "64Mi"},
        workers={"max": 1},
    )

    namespace.kubectl("wait", "crawl/full", "--for=condition=Stalled", "--timeout=120s")
    status = namespace.wait_for("full", reason="RedisFull")
    assert "redis.memory (64Mi)" in status["message"]
    assert 0 < status["items"] < 700
    namespace.edit("full", redis={"memory": "256Mi"})

    assert namespace.finish("full")["phase"] == "Succeeded"
    urls = sorted(item["url"] for item in namespace.items("full"))
    assert urls == sorted(site.url(f"/tree/700/{page}") for page in range(700))


def test_a_torn_append_only_file_is_repaired_and_the_run_ends_with_every_item(namespace, site):
    def on_the_volume(name, script):
        container = {"image": IMAGE, "command": ["sh", "-ec", script], "securityContext": {"runAsUser": 999}}
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "torn-redis"}}]
        return namespace.run_pod(name, container, volumes=volumes)

    urls = [site.url(f"/tree/10/{page}") for page in range(10)]
    namespace.crawl("torn", startUrls=urls[:1], settings=SETTINGS, workers={"max": 1}, continuous=True)
    namespace.wait_for("torn", items=10)

    # A power cut can leave zeros where the file's length reached the disk and its content did not.
    on_the_volume("tear", "head -c 4096 /dev/zero >> $(ls /data/appendonlydir/*.incr.aof)")
    namespace.kill("torn-redis-0")

    report = namespace.wait(lambda: namespace.status("torn").get("redisRepair"), "the repair")
    namespace.edit("torn", continuous=False)
    assert namespace.finish("torn")["phase"] == "Succeeded"
    assert sorted(item["url"] for item in namespace.items("torn")) == urls
    assert [message for reason, message in namespace.events("torn") if reason == "RedisRepaired"] == [report]
    assert f"of {on_the_volume('look', 'wc -c < /data/torn.aof')} bytes were cut off" in report
