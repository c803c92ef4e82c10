"""Large pages, and a Redis with little room for them."""

import json
import pickle
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

from crawlfleet._progress.probe import Probe
from crawlfleet_frontier import failures, runs
from crawlfleet_frontier.dupefilter import Setup, set_up
from crawlfleet_frontier.messages import Child, Item, Page
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_operator.observation.run_reader import RunReader
from kit.barrier import Barrier
from kit.crawls import Simulation
from kit.members import Member, request
from kit.sites import html, tree
from kit.waiting import wait_until

MB = 2**20
# A page at /ITEMS/KILOBYTES/... gives that many items of that size, and its links.
BULKY = """
    import scrapy
    class Test(scrapy.Spider):
        name = "test"
        def parse(self, response):
            count, size = map(int, response.url.split("/")[3:5])
            for number in range(count):
                yield {"url": f"{response.url}#{number}", "text": "x" * 1000 * size}
            yield from response.follow_all(css="a")
"""


def linking(links):
    async def handler(request):
        return html("page", links.get(request.path, ()))

    return handler


def peak_resident(redis):
    status = Path(f"/proc/{redis.process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def test_a_large_page_costs_redis_little_more_than_its_size_and_the_next_follows_at_once(
    serve, start_redis, start_fleet
):
    site = serve(linking({"/80/500": ["/18/500"], "/18/500": ["/2500/0"], "/2500/0": ["/1/0"]}))
    redis = start_redis("--appendonly", "yes")
    # A worker that waited for its next renewal would wait for 20 minutes.
    settings = {"FLEET_LEASE_SECONDS": 3600}
    fleet = start_fleet(1, redis.url, code=BULKY, startUrls=[site.url("/80/500")], settings=settings).finish()
    assert peak_resident(redis) < 2 * 50 * MB
    assert len(set(fleet.urls)) == fleet.state.items == 80 + 18 + 2500 + 1


def test_a_small_redis_refuses_by_name_what_could_never_fit(serve, start_redis, start_fleet):
    site, redis = serve(linking({"/0/0": ["/1/1500", "/30/500"]})), start_redis("--maxmemory", "16mb")
    fleet = start_fleet(1, redis.url, code=BULKY, startUrls=[site.url("/0/0")])
    wait_until(lambda: site.paths["/30/500"])
    fleet.wait_until(lambda: fleet.state.full or fleet.state.phase == "done")
    redis.client.config_set("maxmemory", "64mb")
    remedy = "for a Redis of 16 MB. Give Redis more memory, and then retry the page"
    assert {one.url: one.reason for one in fleet.finish().failures} == {
        site.url("/1/1500"): f"an item takes 1.4 MB, over the limit of 1 MB {remedy}",
        site.url("/30/500"): f"the page takes more than the limit of 12.8 MB {remedy}",
    }
    failures.retry(fleet.run)
    fleet.add_worker()
    assert len(set(fleet.finish().urls)) == fleet.state.items == 31


def test_an_item_too_large_to_keep_twice_reaches_its_feed_as_a_dict(serve, start_redis, start_fleet):
    code = """
        import scrapy
        class Test(scrapy.Spider):
            name = "test"
            def parse(self, response):
                yield {"pair": (1, 2), "text": "x" * 700_000}
    """
    site, redis = serve(linking({})), start_redis("--maxmemory", "16mb")
    settings = {"FEEDS": {"items.pickle": {"format": "pickle"}}}
    fleet = start_fleet(1, redis.url, code=code, startUrls=[site.url()], settings=settings).finish()
    assert "An item of class dict is too large to keep both as JSON and as the spider made it" in fleet.log
    assert fleet.items == [{"pair": [1, 2], "text": "x" * 700_000}]
    (feed,) = fleet.folder.rglob("items.pickle")
    assert pickle.loads(feed.read_bytes()) == fleet.items[0]


def test_a_queue_that_fills_redis_is_fetched_and_so_makes_room(serve, start_redis, start_fleet):
    code = """
        import scrapy
        class Test(scrapy.Spider):
            name = "test"
            def parse(self, response):
                for number in range(8):
                    yield response.follow(f"/list/{number}", self.parse_list, priority=1)
            def parse_list(self, response):
                for number in range(20):
                    yield response.follow(f"{response.url}/{number}", self.leaf, meta={"load": "x" * 80_000})
            def leaf(self, response):
                yield {"url": response.url}
    """
    site, redis = serve(linking({})), start_redis("--maxmemory", "10mb")
    fleet = start_fleet(1, redis.url, code=code, startUrls=[site.url()]).finish()
    assert "Redis is full" in fleet.log
    assert (len(set(fleet.urls)), set(site.paths.values()), fleet.state.full) == (160, {1}, False)


def test_earlier_runs_give_way_but_not_what_the_crawl_remembers(serve, start_redis, start_fleet):
    site, redis = serve(linking({"/0/0": ["/12/500"]})), start_redis("--maxmemory", "20mb")
    fleet = start_fleet(0, redis.url, code=BULKY, startUrls=[site.url("/0/0")], run=4)
    client, crawl, remembered = fleet.run.client, fleet.run.crawl, binary(bytes(10))
    for earlier in (Run(client, "another", 1), *(Run(client, crawl, number) for number in (1, 2, 3))):
        earlier.create()
        member = Member(earlier)
        for _ in range(16):
            member.commit(Page(items=[Item(binary(b"x" * 220_000))], remember=remembered))
        member.membership.leave()
    pages = client.dump(f"crawlfleet:{{{crawl}}}:pages")

    fleet.add_worker()
    assert len(fleet.finish().items) == 12
    warning = "Run 1 was deleted, with its items, to make room for run 4: Redis was full, at 20 MB"
    assert warning in fleet.log and any(warning in one for one in fleet.warnings)
    assert runs.numbers(client, crawl) in ([2, 3, 4], [3, 4])
    assert runs.numbers(client, "another") == [1]
    assert pages and client.dump(f"crawlfleet:{{{crawl}}}:pages") == pages


def test_a_run_that_is_being_taken_over_or_finished_does_not_give_way(start_redis):
    redis = start_redis()
    first, second, third = (Run(redis.client, "shop", number) for number in (1, 2, 3))
    for run in (first, second, third):
        run.create()
    Member(first).sync()  # Its leader may still be writing its feeds.
    set_up(second, Setup("URL"))
    (member := Member(second)).commit(Page([Child("a", "0", request("/"))]))
    member.membership.leave()
    third.call("set_up_dupefilter", "update", {"filter_by": "URL", "persist": True, "previous": 2})
    redis.client.config_set("maxmemory", 1)

    assert runs.give_way(third, 0) is None
    assert set_up(third, Setup("URL", persist=True)).queued == 1
    assert (runs.give_way(third, 0), runs.give_way(third, 0)) == (2, None)


def test_the_runs_that_a_run_continues_do_not_give_way(start_redis):
    redis = start_redis()
    for number in (1, 2, 3, 4):
        (run := Run(redis.client, "shop", number)).create()
        state = set_up(run, Setup("URL", persist=number > 2))
        (member := Member(run)).commit(Page([Child("a", "0", request("/"))]))
        run.stop("cancelled")
        member.membership.leave()
    redis.client.config_set("maxmemory", 1)
    assert (state.continues, runs.give_way(run, 0), runs.give_way(run, 0)) == (3, 1, None)


def test_a_full_redis_is_named_and_a_worker_that_leaves_does_not_burst_it(serve, start_redis, start_fleet):
    site, redis = serve(linking({"/0/0": ["/20/500"]})), start_redis("--maxmemory", "20mb")
    redis.client.setrange("ballast", 12 * MB, "x")
    fleet = start_fleet(1, redis.url, code=BULKY, startUrls=[site.url("/0/0")])
    probe = Probe(fleet.run)
    fleet.wait_until(lambda: probe.read().phase == "Stalled")
    progress = probe.read()
    assert progress.reason == "RedisFull"
    assert "its maxmemory of 20 MB. Nothing is lost: raise it" in progress.message
    assert "It holds: other " in progress.message

    fleet.workers[0].terminate()
    assert fleet.workers[0].wait(90) == 0
    assert (fleet.state.items, fleet.state.queued) == (0, 1)
    assert "pages that it had fetched are back in the queue" in fleet.log
    redis.client.delete("ballast")
    fleet.add_worker()
    assert len(set(fleet.finish().urls)) == fleet.state.items == 20


def test_a_full_disk_is_named_and_the_crawl_goes_on_once_there_is_room(serve, start_redis, tmp_path, cleanup):
    site, redis = serve(barrier := Barrier(tree(60), passes=20)), start_redis("--appendonly", "yes")
    crawl, log, output = Simulation().crawl, tmp_path / "log", tmp_path / "items.jsonl"
    spec = {"startUrls": [site.url("/0")], "settings": {"SCHEDULER_IDLE_BEFORE_CLOSE": 0}}
    head = {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": crawl.metadata.uid}}
    (manifest := tmp_path / "crawl.yaml").write_text(json.dumps(head | {"spec": spec}))
    command = [
        sys.executable,
        "-m",
        "crawlfleet_cli",
        "run",
        manifest,
        "-o",
        output,
        "--redis-url",
        redis.url,
    ]
    with log.open("w") as file:
        process = subprocess.Popen(command, stderr=file, cwd=tmp_path)
    cleanup(process.wait)
    cleanup(process.terminate)
    cleanup(make_room := partial(resource.prlimit, redis.process.pid, resource.RLIMIT_FSIZE, (-1, -1)))

    wait_until(lambda: barrier.passed == 20, explain=log.read_text)
    resource.prlimit(redis.process.pid, resource.RLIMIT_FSIZE, (1, -1))
    barrier.open()
    wait_until(lambda: "Nothing is lost: make room there" in log.read_text(), explain=log.read_text)
    (reader := RunReader()).read(redis.url, crawl)
    assert "Stalled (RedisDiskFull)" in log.read_text()
    assert reader.disk_fault.endswith("File too large") and reader.disk_fault in log.read_text()

    make_room()
    assert process.wait(90) == 0
    urls = sorted(json.loads(line)["url"] for line in output.read_text().splitlines())
    assert urls == sorted(site.url(f"/{page}") for page in range(60))
    assert (reader.read(redis.url, crawl), reader.disk_fault) == (None, None)
