"""Whatever fails, the archive has the very response that each stored item came from."""

import asyncio
import os
import shutil
from collections import Counter
from math import inf
from uuid import uuid4

import pytest
from aiohttp import web

from crawlfleet_frontier import waits
from crawlfleet_frontier.errors import Unreachable
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.store import open_store
from kit import scrapys
from kit.datasets import dataset_in, items_in
from kit.sites import html
from kit.waiting import wait_until

# A page's picture is downloaded outside the scheduler, and then kept in memory for ten pages.
SPIDER = """
import functools, scrapy

@functools.cache
def pictures():
    return {}

class Test(scrapy.Spider):
    name = "test"

    async def parse(self, response):
        url = response.urljoin(response.css("img::attr(src)").get())
        if url not in pictures():
            pictures()[url] = (await self.crawler.engine.download_async(scrapy.Request(url))).text
        yield {"url": response.url, "mark": response.css("title::text").get(), "picture": pictures()[url]}
        for request in response.follow_all(css="a"):
            yield request
"""


class MarkedTree:
    """No two answers are the same. It holds those past its ration."""

    def __init__(self, pages, noise):
        self._pages, self._noise, self.answers, self.ration = pages, noise, 0, inf

    async def __call__(self, request):
        if request.path.startswith("/picture"):
            return web.Response(text=uuid4().hex)
        while self.answers >= self.ration:
            await asyncio.sleep(0.05)
        self.answers += 1
        number = int(request.path[1:])
        links = [f"/{child}" for child in range(3 * number + 1, min(3 * number + 4, self._pages))]
        body = f'<img src="/picture/{number // 10}">{os.urandom(self._noise).hex()}'
        return html(uuid4().hex, links, body)


def start(start_fleet, site, store, *arguments, **settings):
    settings = {"FLEET_ARCHIVE": True} | settings
    return start_fleet(
        *arguments, code=SPIDER, startUrls=[site.url("/0")], store=str(store), settings=settings, warns=True
    )


def assert_whole(store, pages):
    archive, items = Archive.open(open_store(str(store)), "test", 1), items_in(dataset_in(store))
    exchanges = [archive.read(one) for one in archive.captures() if one.status]
    pictures = {one.body.decode() for one in exchanges if "/picture" in one.url}
    marks = [(one.url, one.body[19:51].decode()) for one in exchanges if "/picture" not in one.url]

    assert (archive.manifest.seal.outcome, archive.shortfall, len(items)) == ("Succeeded", None, pages)
    assert Counter(marks) == Counter((item["url"], item["mark"]) for item in items)
    assert {item["picture"] for item in items} <= pictures
    assert len({one.id for one in archive.captures()}) == archive.count
    named = {file.path for file in archive.manifest.files if file.path.startswith("archive/")}
    assert {f"archive/{file.name}" for file in store.glob("test/1/archive/0*")} == named


def answers(fleet):
    try:
        return fleet.state
    except Unreachable:
        return None


def test_kills_and_a_rollback_leave_no_hole_and_no_surplus(serve, start_redis, start_fleet, tmp_path):
    site, store = serve(tree := MarkedTree(500, noise=12_000)), tmp_path / "store"
    redis = start_redis("--maxmemory", "12mb", "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
    tree.ration, fleet = 100, start(start_fleet, site, store, 2, redis.url)

    fleet.wait_for(pages=60)
    (leader := fleet.leader).kill()
    leader.wait()
    fleet.add_worker(leader.name)

    log = next(redis.folder.glob("appendonlydir/*.incr.aof"))
    size, tree.ration = log.stat().st_size, 400
    fleet.wait_until(lambda: dataset_in(store).manifest().items > 150, "parts that Redis is about to forget")
    redis.kill()
    os.truncate(log, size)
    redis.start()
    tree.ration = inf
    wait_until(lambda: answers(fleet))
    fleet.finish()

    assert_whole(store, 500)
    assert sum(count > 1 for count in site.paths.values()) > 40


def test_a_crawl_waits_for_a_store_that_is_away_and_says_so(serve, start_redis, start_fleet, tmp_path):
    """Pages of 300 KB go straight to the store, so only the download slots bound them."""
    site, store = serve(tree := MarkedTree(60, noise=300_000)), tmp_path / "store"
    tree.ration, fleet = 4, start(start_fleet, site, store, 1, CONCURRENT_REQUESTS=4)
    fleet.wait_for(pages=4)
    (folder := store / "test/1/responses").rename(tmp_path / "aside")
    folder.write_text("No file can be made below this one.")
    tree.ration = inf

    fleet.wait_until(lambda: any("wait to be archived" in one for one in waits.read(fleet.run).activities))
    assert (fleet.state.pages, tree.answers <= 8) == (4, True)

    folder.unlink()
    shutil.copytree(tmp_path / "aside", folder, dirs_exist_ok=True)
    fleet.finish()
    assert_whole(store, 60)


def test_a_run_fails_if_a_worker_did_not_archive(serve, start_fleet, tmp_path):
    site, store = serve(tree := MarkedTree(13, noise=1)), tmp_path / "store"
    tree.ration, fleet = 4, start(start_fleet, site, store, 1, FLEET_ARCHIVE=False)
    fleet.wait_for(pages=4)
    fleet.close()
    fleet.assignment["settings"]["FLEET_ARCHIVE"] = True
    tree.ration = inf
    fleet.add_worker("worker-0")

    outcome = fleet.finish().state.outcome
    assert (outcome.succeeded, outcome.reason) == (False, "ArchiveIncomplete")
    loss = Archive.open(open_store(str(store)), "test", 1).shortfall
    assert loss == "the archive lacks 4 pages, which a worker without FLEET_ARCHIVE fetched"


@pytest.mark.slow
def test_captures_fill_redis_and_no_more_while_the_store_takes_no_part(
    serve, start_redis, start_fleet, tmp_path
):
    site, store = serve(MarkedTree(1000, noise=40_000)), tmp_path / "store"
    (blocker := store / "test/1/archive").parent.mkdir(parents=True)
    blocker.write_text("No file can be made below this one.")
    fleet = start(start_fleet, site, store, 1, start_redis("--maxmemory", "12mb").url)

    fleet.wait_until(lambda: fleet.state.full and fleet.state.store_fault)
    assert (
        "Redis is full, so the workers keep"
        in waits.explain(fleet.run.snapshot(), waits.read(fleet.run)).message
    )
    assert fleet.state.pages < 300

    blocker.unlink()
    fleet.finish()
    assert_whole(store, 1000)


@pytest.mark.slow
@pytest.mark.parametrize("reactor", scrapys.REACTORS.values())
def test_the_oldest_scrapy_archives_too(reactor, serve, start_fleet, tmp_path):
    site, store = serve(MarkedTree(20, noise=1)), tmp_path / "store"
    code = SPIDER.replace("self.crawler.engine.download_async(", "wait(self.crawler.engine.download(")
    code = "from scrapy.utils.defer import maybe_deferred_to_future as wait" + code.replace(
        ")).text", "))).text"
    )
    settings = {"FLEET_ARCHIVE": True, "TWISTED_REACTOR": reactor, "HTTPCACHE_ENABLED": True}
    options = {"startUrls": [site.url("/0")], "store": str(store), "env": scrapys.environment("2.11")}

    start_fleet(code=code, settings=settings, warns=True, **options).finish()

    assert_whole(store, 20)
