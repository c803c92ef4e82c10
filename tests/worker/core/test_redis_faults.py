"""Redis goes away, forgets, fills up and comes in several kinds, and the items stay the same."""

import os
import subprocess
import time

import pytest

from crawlfleet_cli import programs
from crawlfleet_frontier import server
from crawlfleet_frontier.errors import Unreachable, Unsuitable
from kit.barrier import Barrier
from kit.members import new_run
from kit.redis_relay import ReplyDropper
from kit.redis_server import free_port
from kit.sites import html, tree
from kit.waiting import wait_until

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


def pages(site, count):
    return sorted(site.url(f"/{page}") for page in range(count))


def test_workers_wait_for_a_redis_that_is_away_for_20_seconds(serve, start_redis, start_fleet):
    site, redis = serve(barrier := Barrier(tree(300), passes=100)), start_redis(*DURABLE)
    fleet = start_fleet(2, redis.url, startUrls=[site.url("/0")], settings={"FLEET_LEASE_SECONDS": 10})
    fleet.wait_for(workers=2, pages=100)
    redis.kill()
    barrier.open()
    time.sleep(20)
    assert [worker.poll() for worker in fleet.workers] == [None, None]
    redis.start()
    assert fleet.finish().urls == pages(site, 300)
    assert (set(site.paths.values()), fleet.state.recovered) == ({1}, 0)


def test_a_redis_that_comes_back_behind_loses_no_page(serve, start_redis, start_fleet):
    async def ring(request):
        """Each page is linked from three others, so workers leave out links that they have cached."""
        if not (name := request.path[1:]).isdigit():
            return html("robots")
        return html(name, [f"/{(int(name) * 3 + branch) % 500}" for branch in (1, 2, 3)])

    site, redis = serve(barrier := Barrier(ring, passes=40)), start_redis()
    fleet = start_fleet(2, redis.url, startUrls=[site.url("/0")])
    fleet.wait_for(workers=2, pages=40)
    for _ in range(2):
        redis.client.save()
        saved = fleet.state.pages
        barrier.passes += 150
        fleet.wait_for(pages=saved + 100)
        redis.kill()
        redis.start()
    barrier.open()
    assert fleet.finish().urls == pages(site, 500)
    assert site.paths.total() >= 600


def test_a_redis_that_forgets_the_first_worker_still_gets_its_limits(serve, start_redis, start_fleet):
    site, redis = serve(barrier := Barrier(tree(30), passes=10)), start_redis()
    fleet = start_fleet(
        0, redis.url, startUrls=[site.url("/0")], settings={"CONCURRENT_REQUESTS_PER_DOMAIN": 2}
    )
    redis.client.save()
    fleet.add_worker()
    fleet.wait_for(pages=10)
    redis.kill()
    redis.start()
    barrier.open()
    assert fleet.finish().urls == pages(site, 30)
    assert fleet.state.limits.concurrency == 2


def test_a_commit_whose_reply_is_lost_is_stored_once(serve, shared_redis, start_fleet, cleanup):
    code = """
        import scrapy
        class Test(scrapy.Spider):
            name = "test"
            async def start(self):
                yield {"name": "start-item"}
                yield scrapy.Request(self.start_urls[0])
            def parse(self, response):
                yield {"name": "first-item" if response.url.endswith("/0") else "second-item"}
                yield from response.follow_all(css="a")
    """
    site, stored = serve(tree(2)), []
    relay = ReplyDropper(
        shared_redis.port, [b"start-item", b"first-item"], on_drop=lambda: stored.append(fleet.state.items)
    )
    cleanup(relay.close)
    fleet = start_fleet(0, relay.url, code=code, startUrls=[site.url("/0")])
    fleet.add_worker()
    fleet.finish()

    assert stored == [1, 2]  # Redis had applied each commit when its reply was dropped.
    assert [item["name"] for item in fleet.items] == ["start-item", "first-item", "second-item"]
    assert (site.paths, fleet.state.recovered) == ({"/0": 1, "/1": 1}, 0)


def test_a_connection_to_a_demoted_primary_is_dropped(start_redis):
    old, new = start_redis(), start_redis()
    run = new_run(old.url)
    connection = run.client.client_id()
    old.client.replicaof("127.0.0.1", new.port)
    with pytest.raises(Unreachable):
        run.stop("cancelled")
    assert run.client.client_id() != connection


def test_a_worker_does_not_make_a_new_run_in_an_emptied_redis(serve, start_redis, start_fleet):
    site, redis = serve(barrier := Barrier(tree(100), passes=20)), start_redis()
    fleet = start_fleet(1, redis.url, startUrls=[site.url("/0")])
    fleet.wait_for(pages=20)
    redis.client.flushall()
    barrier.open()
    assert fleet.workers[0].wait(90) == 1
    assert "StateLost: Redis has no state for this run" in fleet.log

    fleet.add_worker("worker-0")
    wait_until(lambda: "Waiting. Redis has no state" in fleet.log)
    assert redis.client.keys() == []


def test_a_full_redis_loses_nothing_and_goes_on_with_more_room(serve, start_redis, start_fleet):
    code = """
        import scrapy
        class Test(scrapy.Spider):
            name = "test"
            def parse(self, response):
                yield {"url": response.url, "text": "x" * 200_000}
                yield from response.follow_all(css="a")
    """
    site, redis = serve(tree(500)), start_redis("--maxmemory", "64mb")
    settings = {"CONCURRENT_REQUESTS": 1}  # No leases ahead, so what a worker holds is known.
    fleet = start_fleet(2, redis.url, code=code, startUrls=[site.url("/0")], settings=settings)
    fleet.wait_until(lambda: fleet.state.full)
    fleet.wait_for(heard_at=fleet.state.heard_at + 4000)  # Longer than a lease.
    state, memory = fleet.state, fleet.run.memory()
    assert state.full and 100 < state.items < 500
    assert memory.used < memory.limit + 10 * 2**20

    fleet.workers[0].terminate()  # It may commit a little past the limit, so that it can leave.
    assert fleet.workers[0].wait(90) == 0
    redis.client.config_set("maxmemory", "256mb")
    assert fleet.finish().urls == pages(site, 500)
    assert (set(site.paths.values()), fleet.state.full) == ({1}, False)


def test_two_crawls_of_one_spider_share_nothing(serve, start_fleet):
    site = serve(barrier := Barrier(tree(40), passes=0))
    whole, branch = (start_fleet(startUrls=[site.url(start)]) for start in ("/0", "/1"))
    wait_until(lambda: barrier.held == 2)
    barrier.open()
    assert whole.finish().urls == pages(site, 40)
    assert branch.finish().urls == sorted(site.url(f"/{page}") for page in (1, 4, 5, 6, *range(13, 22)))


def test_a_redis_that_may_evict_keys_is_refused(start_redis):
    redis = start_redis("--maxmemory-policy", "allkeys-lru")
    with pytest.raises(Unsuitable, match=r"allkeys-lru\. Set it to noeviction"):
        server.connect(redis.url)


def crawl_through_faults(serve, start_fleet, url, node_of):
    """The scripts are flushed, the connections are cut, and the server and then the worker are killed."""
    site = serve(barrier := Barrier(tree(200), passes=30))
    fleet = start_fleet(1, url, startUrls=[site.url("/0")])
    redis = node_of(fleet.run)

    def restart():
        redis.kill()
        barrier.passes += 4
        wait_until(lambda: "Waiting for Redis" in fleet.log)
        redis.start()
        wait_until(lambda: "Redis answers again" in fleet.log, explain=lambda: fleet.log)

    def replace_worker():
        fleet.workers[0].kill()
        fleet.add_worker("worker-0")

    for fault in (
        redis.client.script_flush,
        lambda: redis.client.client_kill_filter(_type="normal"),
        restart,
    ):
        fleet.wait_for(pages=barrier.passes)
        fault()
        barrier.passes += 30
    fleet.wait_until(lambda: barrier.passed == barrier.passes and barrier.held)
    replace_worker()
    barrier.open()
    assert fleet.finish().urls == pages(site, 200)


@pytest.mark.parametrize("build", ["redis7.2", "valkey"])
def test_a_crawl_outlasts_faults_on(build, serve, start_redis, start_fleet):
    redis = start_redis(*DURABLE, build=build)
    crawl_through_faults(serve, start_fleet, redis.url, lambda _: redis)


def test_a_crawl_outlasts_faults_on_a_cluster_of_three(serve, start_redis, start_fleet):
    nodes = [
        start_redis(*DURABLE, "--cluster-enabled", "yes", "--cluster-port", str(free_port()))
        for _ in range(3)
    ]
    addresses = [f"127.0.0.1:{node.port}" for node in nodes]
    create = [nodes[0].bin / "redis-cli", "--cluster", "create", *addresses, "--cluster-yes"]
    subprocess.run(create, check=True, capture_output=True)
    wait_until(lambda: all(b"cluster_state:ok" in cluster_info(node) for node in nodes))

    def node_of(run):
        port = run.client.get_node_from_key(run.key("state")).port
        return next(node for node in nodes if node.port == port)

    crawl_through_faults(serve, start_fleet, nodes[0].url, node_of)


def cluster_info(node):
    command = [node.bin / "redis-cli", "-p", str(node.port), "cluster", "info"]
    return subprocess.run(command, capture_output=True).stdout


def test_a_crawl_runs_over_tls_as_a_user_with_few_rights(serve, start_redis, start_fleet, tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    command = [
        programs.install("redis-server=8") / "openssl",
        "req",
        "-x509",
        "-nodes",
        "-newkey",
        "rsa:2048",
    ]
    command += ["-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    user = ["--user", "fleet", "on", ">sesame", "~crawlfleet:*", "+@all", "-@dangerous"]
    start_redis(*tls, "--tls-auth-clients", "no", "--requirepass", "other", *user)

    url = f"rediss://fleet:sesame@127.0.0.1:{port}"
    with pytest.raises(Unreachable, match="certificate verify failed"):
        server.connect(url)
    url += f"?ssl_ca_certs={certificate}"
    with pytest.raises(Unsuitable, match="refused this user"):
        server.connect(url.replace("sesame", "wrong"))

    site = serve(tree(30))
    fleet = start_fleet(1, url, startUrls=[site.url("/0")]).finish()
    assert fleet.urls == pages(site, 30)
    assert "sesame" not in fleet.log


@pytest.mark.parametrize("option", ["colour=red", "db=x", "ssl_cert_reqs=none"])
def test_a_url_with_an_option_that_the_client_lacks_is_refused(shared_redis, option):
    with pytest.raises(Unsuitable, match="the Redis URL must read"):
        server.connect(f"{shared_redis.url}?{option}")


def test_a_restarted_worker_ends_no_lease_of_its_last_life_when_redis_forgets_the_restart(
    serve, start_redis, start_fleet
):
    async def star(request):
        return html("page", [f"/{page}" for page in range(1, 5)] if request.path == "/0" else [])

    site, redis = serve(barrier := Barrier(star, passes=1)), start_redis(*DURABLE)
    settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 8, "DOWNLOAD_DELAY": 0, "ROBOTSTXT_OBEY": False}
    fleet = start_fleet(1, redis.url, startUrls=[site.url("/0")], settings=settings)
    fleet.wait_until(lambda: barrier.held == 4)
    (first := fleet.leader).kill()
    first.wait()
    size = (log := next(redis.folder.glob("appendonlydir/*.incr.aof"))).stat().st_size

    fleet.add_worker(first.name)
    fleet.wait_until(lambda: len(site.hits) == 9)
    redis.kill()
    os.truncate(log, size)
    redis.start()
    barrier.open()

    assert fleet.finish().urls == pages(site, 5)
