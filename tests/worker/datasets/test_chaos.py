"""Faults strike at seeded points, and the dataset and a table must still equal the site's own log.

A replay of the run's archive must give the run's own items.

`make chaos` sets CHAOS_SEEDS, for a longer crawl in which each fault strikes three times.
"""

import asyncio
import json
import os
import time
from collections import Counter
from math import inf
from random import Random

import pytest

from crawlfleet_frontier.errors import Unreachable
from kit.commands import crawlfleet_in
from kit.datasets import dataset_in, items_in
from kit.postgres import PostgresServer
from kit.sites import tree
from kit.stores import S3Server
from kit.waiting import wait_until

SEEDS = os.environ.get("CHAOS_SEEDS", "").split()
PAGES, ROUNDS = (6000, 3) if SEEDS else (1500, 1)
ARCHIVED_PAGES, ARCHIVED_ROUNDS = (2400, 2) if SEEDS else (1300, 1)

# With a Redis of 12 MB, a segment holds about 180 of these items. No two fetches give the same one.
SPIDER = """
import os, scrapy

class Test(scrapy.Spider):
    name = "test"

    def parse(self, response):
        path, odd = "/" + response.url.rpartition("/")[2], os.urandom(1)[0] % 2 or None
        yield {"path": path, "noise": os.urandom(4000).hex(), "odd": odd}
        yield from response.follow_all(css="a")
"""
# Here the site makes the noise, so only the very response that an item came from gives that item again.
ARCHIVED_PROJECT = {
    "scrapy.cfg": "[settings]\ndefault = settings",
    "settings.py": "SPIDER_MODULES = ['spider']\nFLEET_ARCHIVE = True\nFLEET_ITEM_KEY = 'url'",
    "spider.py": """
        import scrapy

        class Test(scrapy.Spider):
            name = "test"

            def parse(self, response):
                yield {"url": response.url, "noise": response.css("p::text").get()}
                yield from response.follow_all(css="a")
    """,
}


class RationedTree:
    """Holds its answers past a ration, so that the crawl cannot end before the last fault has struck."""

    def __init__(self, size, noise=0):
        self._tree, self._noise = tree(size, seconds=0.05), noise
        self.size, self.answers, self.ration = size, 0, 0

    async def __call__(self, request):
        while self.answers >= self.ration:
            await asyncio.sleep(0.05)
        self.answers += 1
        response = await self._tree(request)
        response.text = response.text.replace("<body>", f"<body><p>{os.urandom(self._noise).hex()}</p>")
        return response


class Faults:
    ALL = ("kill_worker", "kill_leader", "kill_redis", "roll_redis_back", "kill_store", "kill_postgres")

    def __init__(self, random, fleet, redis, s3, postgres, dataset):
        self._random, self._fleet, self._redis, self._dataset = random, fleet, redis, dataset
        self._s3, self._postgres, self.taken_back = s3, postgres, 0

    def kill_worker(self):
        self._replace(self._random.choice([one for one in self._fleet.workers if one.poll() is None]))

    def kill_leader(self):
        self._fleet.wait_until(lambda: self._state().leader)
        self._replace(self._fleet.leader)

    def kill_redis(self):
        _restart(self._redis)

    def roll_redis_back(self):
        """To a point before items that the dataset already has."""
        log = next(self._redis.folder.glob("appendonlydir/*.incr.aof"))
        size, items = log.stat().st_size, self._state().items
        self._fleet.wait_until(lambda: self._dataset.manifest().items > items, "another segment")
        self.taken_back += self._dataset.manifest().items - items
        self._redis.kill()
        os.truncate(log, size)
        self._redis.start()

    def kill_store(self):
        _restart(self._s3)

    def kill_postgres(self):
        _restart(self._postgres)

    def _replace(self, worker):
        worker.kill()
        worker.wait()
        self._fleet.add_worker(self._random.choice([worker.name, None]))

    def _state(self):
        return wait_until(lambda: _state_of(self._fleet))


def _restart(server):
    server.kill()
    server.start()


def _state_of(fleet):
    try:
        return fleet.state
    except Unreachable:
        return None


def strike(faults, kinds, rounds, random, fleet, pages):
    """Returns the faults, once the run has ended."""
    plan = [name for _ in range(rounds) for name in random.sample(kinds, len(kinds))]
    share = pages.size // (len(plan) + 1)
    for name in plan:
        target, pages.ration = pages.answers + random.randint(10, share // 3), pages.answers + share
        fleet.wait_until(lambda: pages.answers >= target, f"the pages before {name}")  # noqa: B023
        getattr(faults, name)()
    pages.ration = inf
    wait_until(lambda: _state_of(fleet))
    fleet.wait_until(lambda: fleet.state.phase == "done", "the end of the run", seconds=600)
    return plan


@pytest.mark.parametrize("seed", [int(seed) for seed in SEEDS] or [1])
@pytest.mark.slow
def test_a_dataset_and_a_table_equal_the_sites_log(
    seed, serve, start_redis, start_fleet, new_folder, cleanup
):
    random, site, started = Random(seed), serve(pages := RationedTree(PAGES)), time.monotonic()
    redis = start_redis("--maxmemory", "12mb", "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
    cleanup((s3 := S3Server(new_folder())).kill)
    cleanup((postgres := PostgresServer(new_folder())).kill)
    dataset = dataset_in(url := s3.new_url(), s3.variables)
    fleet = start_fleet(
        2,
        redis.url,
        code=SPIDER,
        startUrls=[site.url("/0")],
        store=url,
        settings={"FLEET_POSTGRES_URL": postgres.url},
        env={f"FLEET_STORE_{name}": value for name, value in s3.variables.items()},
    )

    faults = Faults(random, fleet, redis, s3, postgres, dataset)
    plan = strike(faults, Faults.ALL, ROUNDS, random, fleet, pages)

    manifest, stored = dataset.manifest(), items_in(dataset)
    assert (manifest.seal.outcome, manifest.seal.shortfall) == ("Succeeded", None)
    assert Counter(item["path"] for item in stored) == Counter(set(site.paths))
    assert len(site.paths) == PAGES
    counted = {path: one.filled for path, one in manifest.seal.fields.classes["dict"].fields.items()}
    assert counted == {"path": PAGES, "noise": PAGES, "odd": sum(bool(item["odd"]) for item in stored)}
    rows = [item for (item,) in postgres.query("SELECT item FROM test")]
    assert sorted(rows, key=lambda item: item["path"]) == sorted(stored, key=lambda item: item["path"])
    assert len(dataset.objects.paths(f"{dataset.folder}/items")) == len(manifest.segments)
    twice = sum(count > 1 for count in site.paths.values())
    cells = (seed, len(plan), faults.taken_back, len(stored), len(rows), twice, time.monotonic() - started)
    print(f"\n| {' | '.join(f'{cell:,.0f}' for cell in cells)} |")


@pytest.mark.parametrize("seed", [int(seed) for seed in SEEDS] or [1])
@pytest.mark.slow
def test_a_replay_gives_the_runs_own_items(seed, serve, start_redis, start_fleet, new_folder, cleanup):
    random, site = Random(seed), serve(pages := RationedTree(ARCHIVED_PAGES, noise=4000))
    redis = start_redis("--maxmemory", "12mb", "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
    cleanup((s3 := S3Server(new_folder())).kill)
    dataset = dataset_in(url := s3.new_url(), s3.variables)
    env = {f"FLEET_STORE_{name}": value for name, value in s3.variables.items()}
    fleet = start_fleet(2, redis.url, code=ARCHIVED_PROJECT, startUrls=[site.url("/0")], store=url, env=env)
    faults = Faults(random, fleet, redis, s3, None, dataset)
    kinds = [name for name in Faults.ALL if name != "kill_postgres"]
    plan = strike(faults, kinds, ARCHIVED_ROUNDS, random, fleet, pages)
    fleet.close()

    hits, file = len(site.hits), fleet.folder / "replayed.jsonl"
    result = crawlfleet_in(fleet.folder / "code", "replay", "test", "--store", url, "-o", file, env=env)
    assert (result.returncode, len(site.hits)) == (0, hits), result
    replayed = sorted(map(json.loads, file.read_bytes().splitlines()), key=lambda item: item["url"])
    assert replayed == sorted(items_in(dataset), key=lambda item: item["url"])
    twice = sum(count > 1 for count in site.paths.values())
    assert len({item["noise"] for item in replayed}) == ARCHIVED_PAGES and twice
    print(f"\n| {seed} | {len(plan)} | {faults.taken_back:,} | {twice:,} | {len(replayed):,} |")
