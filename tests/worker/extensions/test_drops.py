"""A crawl that is caught in an endless chain ends after one drop, with all of its good items."""

import json

import pytest

import crawlfleet
from compatibility.versions import each_release
from crawlfleet_frontier import drops, queued
from kit.members import Member
from kit.sites import trapped
from kit.waiting import wait_until

SPIDER = """
import scrapy

class Spider(scrapy.Spider):
    name = "test"

    def parse(self, response):
        if "calendar" not in response.url:
            yield {"url": response.url}
        yield from response.follow_all(css="a", callback=%s)
"""
PLAIN, LOCAL = SPIDER % "self.parse", SPIDER % "lambda response: self.parse(response)"


def calendar_hits(site):
    return sum("calendar" in path for path in site.paths)


def all_pages(site, count):
    return sorted(site.url(f"/{page}") for page in range(count))


def test_one_drop_ends_a_growing_trap_and_the_dataset_says_so(serve, start_fleet, shared_redis, tmp_path):
    site = serve(trapped(60, forks=3))
    fleet = start_fleet(workers=2, code=PLAIN, startUrls=[site.url("/0")], store=str(tmp_path / "store"))
    fleet.wait_for(queued=300)

    with crawlfleet.connect(redis_url=shared_redis.url) as connection:
        removed = connection.crawl(fleet.run.crawl).drop("/calendar/")
    fleet.finish()

    with crawlfleet.connect(store=tmp_path / "store") as connection:
        run = connection.crawl("test").run()
        assert (run.outcome, run.failure_count) == ("Succeeded", 0)
        assert sorted(item["url"] for item in run.items()) == all_pages(site, 60)
    assert run.message == "Requests that match `/calendar/` were dropped, so the run lacks their items."
    (record,) = json.loads((tmp_path / "store/test/1/manifest.json").read_text())["seal"]["summary"]["drops"]
    assert (record["regex"], record["removed"]) == ("/calendar/", removed) and removed and record["refused"]


def test_a_chain_of_requests_that_never_reach_the_queue_ends_too(serve, start_fleet):
    site = serve(trapped(10))
    fleet = start_fleet(code=LOCAL, startUrls=[site.url("/0")])
    fleet.wait_until(lambda: calendar_hits(site) > 20)

    drops.drop(fleet.run, "/calendar/")

    assert fleet.finish().state.outcome.succeeded and fleet.urls == all_pages(site, 10)


def test_later_requests_are_refused_until_the_undo_even_if_redis_forgets(serve, start_fleet, start_redis):
    site, redis = serve(trapped(1)), start_redis()
    fleet = start_fleet(workers=0, redis_url=redis.url, code=PLAIN, continuous=True)
    (dead := Member(fleet.run, "worker-0")).queue([site.url("/calendar/1000")], "127.0.0.1")
    assert dead.sync(want=1).leases
    redis.client.save()

    assert drops.drop(fleet.run, "/calendar/") == (0, 1)
    fleet.add_worker("worker-0")
    fleet.run.push([site.url("/calendar/2000").encode(), site.url("/0").encode()])
    fleet.wait_until(lambda: fleet.state.items and fleet.state.idle)
    assert fleet.state.drops["/calendar/"].refused == 3  # The dead worker's, the pushed one and a link.

    redis.kill()
    redis.start()  # As it was before the drop.
    wait_until(lambda: b'"refused":1' in redis.client.get(fleet.run.key("state")))
    fleet.run.client.connection_pool.disconnect()
    fleet.wait_until(lambda: fleet.state.drops["/calendar/"].in_force)
    assert calendar_hits(site) == fleet.state.failures == 0

    drops.undo(fleet.run, "/calendar/")
    fleet.run.push([site.url("/0").encode()])
    fleet.wait_until(lambda: site.paths["/calendar/0"])


@each_release
@pytest.mark.parametrize("forks", [1, 3])
def test_a_worker_of_a_release_is_freed_of_a_trap_that_no_page_leads_to_again(
    release, forks, serve, start_fleet
):
    site = serve(trapped(10, forks))
    settings = {"DOWNLOAD_DELAY": 0.05, "SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.FifoQueue"}
    fleet = start_fleet(code=PLAIN, startUrls=[site.url("/0")], settings=settings, env=release.variables)
    fleet.wait_for(items=10)
    assert queued.unguarded_workers(fleet.run) == 1

    def is_freed():
        state = fleet.state
        return state.phase != "running" or state.idle or not drops.drop(fleet.run, "/calendar/")

    fleet.wait_until(is_freed)

    assert fleet.finish().state.outcome.succeeded and fleet.urls == all_pages(site, 10)
    assert fleet.state.drops["/calendar/"].removed and fleet.state.leased == 0
