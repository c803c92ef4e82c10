"""Real workers, and a queue that is larger than Redis."""

from kit.datasets import dataset_in, items_in
from kit.sites import tree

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
