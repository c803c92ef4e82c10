"""A release knows nothing of the requests that have spilled to the store, and loses none of them."""

import pytest

from compatibility import shop
from compatibility.versions import TODAY, each_release
from crawlfleet_frontier import ending, server
from crawlfleet_frontier.run import Run
from kit.waiting import wait_until

pytestmark = [each_release, pytest.mark.slow]

SPIDER = """
import scrapy

class Large(scrapy.Spider):
    name = "large"

    async def start(self):
        for number in range(200):
            yield scrapy.Request(f"{self.settings['SITE']}/news?{number}", meta={"padding": "x" * 100_000})

    def parse(self, response):
        yield {"number": int(response.url.rpartition("?")[2])}
"""


@pytest.fixture
def crawl(start_redis, serve, open_crawl, tmp_path):
    """Today's worker has queued all requests, and was killed before it fetched any."""
    crawl = open_crawl("large", start_redis("--maxmemory", "12mb"), serve(shop.Shop(is_mended=True)))
    (crawl.folder / "shop/spiders.py").write_text(SPIDER)
    crawl.run = Run(server.connect(crawl.redis.url), "large", 1)
    crawl.run.create()
    crawl.run.set_paused(True)
    worker = crawl.add_worker(TODAY, FLEET_STORE=tmp_path, SCHEDULER_PERSIST=True, FLEET_LEASE_SECONDS=3)
    crawl.wait_for(seeded=True)
    assert crawl.state["spill"]["stored"] > 50
    worker.kill()
    return crawl


def test_a_leader_of_the_release_keeps_the_run_open_until_another_worker_refills(release, crawl, tmp_path):
    crawl.run.set_paused(False)
    old = crawl.add_worker(release, FLEET_LEASE_SECONDS=3, SCHEDULER_IDLE_BEFORE_CLOSE=0)
    crawl.wait_until(lambda: (state := crawl.state)["queued"] + state["leased"] == state["spill"]["behind"])
    crawl.wait_for(heard_at=crawl.state["heard_at"] + 5000)
    assert crawl.state["phase"] == "running"

    crawl.add_worker(TODAY, FLEET_STORE=tmp_path, SCHEDULER_IDLE_BEFORE_CLOSE=0)
    assert old.wait(120) == 0
    assert sorted(item["number"] for item in crawl.items()) == list(range(200))


def test_the_release_refuses_to_take_over_a_part_of_a_queue(release, crawl, tmp_path):
    ending.force(crawl.run, ending.forced_stop("it was told to"))
    crawl.add_worker(release, SCHEDULER_PERSIST=True)
    wait_until(lambda: "which release 0.1.0 cannot read" in crawl.log, "the refusal")

    crawl.work_to_the_end(TODAY, FLEET_STORE=tmp_path, SCHEDULER_PERSIST=True, SCHEDULER_IDLE_BEFORE_CLOSE=0)
    assert {item["number"] for item in crawl.items()} == set(range(200))
