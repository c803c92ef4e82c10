"""Real workers, and a queue that is larger than Redis."""

import pytest

from crawlfleet_frontier.run import Run
from crawlfleet_frontier.server import connect
from kit.commands import crawlfleet_in
from kit.datasets import dataset_in, items_in
from kit.fleets import write_files
from kit.sites import tree
from kit.spills import SpillingRun

REQUESTS = 400

# Each request has 100 KB, half of which does not compress, so the queue has 40 MB.
SPIDER = f"""
import random, scrapy

def padding(number):
    return random.Random(number).randbytes(50_000).hex()

class Test(scrapy.Spider):
    name = "test"

    async def start(self):
        for number in range({REQUESTS}):
            url = self.start_urls[0] + f"?{{number}}"
            yield scrapy.Request(url, cb_kwargs={{"number": number, "carried": padding(number)}})

    def parse(self, response, number, carried):
        yield {{"number": number, "is_whole": carried == padding(number)}}
"""


def test_a_queue_of_40_mb_passes_through_a_redis_of_16(serve, start_redis, start_fleet, tmp_path):
    redis, store, site = start_redis("--maxmemory", "16mb"), tmp_path / "store", serve(tree(1))
    fleet = start_fleet(0, redis.url, code=SPIDER, startUrls=[site.url("/0")], store=str(store))
    fleet.run.set_paused(True)
    fleet.add_worker()
    fleet.add_worker()
    fleet.wait_until(lambda: fleet.state.seeded)
    assert fleet.state.queued == REQUESTS and fleet.state.spill.stored_bytes > 24_000_000

    fleet.run.set_paused(False)
    assert fleet.finish().state.outcome.succeeded
    items = sorted((item["number"], item["is_whole"]) for item in items_in(dataset_in(store)))
    assert items == [(number, True) for number in range(REQUESTS)]
    assert list(store.glob("test/queue/*")) == []


@pytest.mark.slow
def test_crawlfleet_run_spills_to_its_folder(serve, start_redis, tmp_path):
    redis, site = start_redis("--maxmemory", "16mb"), serve(tree(1, seconds=0.2))
    project = {"scrapy.cfg": "[settings]\ndefault = settings", "settings.py": "SPIDER_MODULES = ['spider']"}
    write_files(tmp_path, project | {"spider.py": SPIDER + f"\n    start_urls = [{site.url('/0')!r}]"})
    places = "--redis-url", redis.url, "--store", "store"
    done = crawlfleet_in(tmp_path, "run", "test", "-w", 2, "-s", "SCHEDULER_IDLE_BEFORE_CLOSE=0", *places)
    assert done.returncode == 0, done.stderr
    assert sorted(item["number"] for item in items_in(dataset_in(tmp_path / "store"))) == list(
        range(REQUESTS)
    )
    assert Run(connect(redis.url), "test", 1).snapshot().state.spill.written > 100


CHAINS = """
import scrapy

class Test(scrapy.Spider):
    name = "test"

    async def start(self):
        for chain in range(150):
            yield scrapy.Request(f"{self.start_urls[0]}?{chain}", cb_kwargs={"carried": "x" * 100_000})

    def parse(self, response, carried):
        yield {"url": response.url, "padding": "x" * 5000}
        if response.url.count("+") < 2:
            yield scrapy.Request(response.url + "+", cb_kwargs={"carried": carried})
"""


@pytest.mark.slow
def test_a_redis_that_has_filled_with_leases_goes_on(serve, start_redis, start_fleet, tmp_path):
    redis, store, site = start_redis("--maxmemory", "12mb"), tmp_path / "store", serve(tree(1))
    settings = {"CONCURRENT_REQUESTS": 64, "CONCURRENT_REQUESTS_PER_DOMAIN": 128}
    fleet = start_fleet(
        2, redis.url, code=CHAINS, startUrls=[site.url("/0")], store=str(store), settings=settings
    )
    assert fleet.finish().state.outcome.succeeded
    urls = [item["url"] for item in items_in(dataset_in(store))]
    assert len(urls) == len(set(urls)) == 450
    assert "Redis is full" in fleet.log


@pytest.mark.slow
def test_a_run_without_a_store_does_not_finish_a_queue_that_has_spilled(start_redis, start_fleet, tmp_path):
    first = SpillingRun(start_redis("--maxmemory", "6mb"), tmp_path, filter_by="method, URL and body")
    first.queue([f"http://127.0.0.1/{page}" for page in range(4000)], padding=2000)
    first.spill()
    settings = {"SCHEDULER_PERSIST": True}
    fleet = start_fleet(0, first.redis.url, code=CHAINS, crawl="test", run=2, settings=settings)
    fleet.run.set_paused(True)
    assert fleet.add_worker().wait(90) != 0
    assert (fleet.state.error.reason, fleet.state.queued) == ("StoreMissing", 4000)
