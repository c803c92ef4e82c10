"""Today's code goes on with the crawls that a release has left in Redis."""

import csv
import json
import shutil

import pytest

from compatibility import shop
from compatibility.versions import TODAY, each_release
from crawlfleet_frontier import pending
from crawlfleet_frontier.messages import Commit, Item, Page
from crawlfleet_frontier.scripts import binary
from kit.members import Member, new_run

pytestmark = each_release


@pytest.fixture
def recorded(release, start_redis, tmp_path):
    shutil.copy(release.recording / "dump.rdb", tmp_path)
    return start_redis("--dir", tmp_path)


@pytest.fixture
def live(release, start_redis, tmp_path):
    """The release itself, which has today's Scrapy and Redis."""
    shop.kill_halfway(release, redis := start_redis(), tmp_path)
    return redis


@pytest.fixture
def site(serve):
    return serve(shop.Shop(is_mended=True))


@pytest.mark.parametrize("source", ["recorded", pytest.param("live", marks=pytest.mark.slow)])
def test_a_crawl_that_was_killed_halfway_is_finished_with_each_item_once(
    release, source, request, site, open_crawl
):
    crawl = open_crawl("shop", request.getfixturevalue(source), site)
    left = crawl.state
    assert left["leased"] >= 4 and left["queued"] > left["delayed"] + left["seeds"] == 2
    failures = [json.loads(line) for line in crawl.command("failures", "--json").splitlines()]
    assert sorted((one["url"], one["reason"].partition(":")[0], one["referrer"]) for one in failures) == [
        ("http://shop.test/broken", "HTTP 500", "http://shop.test/"),
        ("http://shop.test/buggy", "JSONDecodeError", "http://shop.test/"),
    ]
    assert "WARNING: The shop is open" in crawl.command("logs")

    crawl.command("retry")
    crawl.work_to_the_end(TODAY, FLEET_WORKER="pod")

    items = crawl.items()
    assert shop.in_order(items) == shop.in_order(shop.whole_shop("pushed"))
    assert "Succeeded (finished): 50 pages, 48 items, 0 failures" in crawl.command("watch")
    rest = [f"product/{number}" for number in range(shop.PRODUCTS_DONE, shop.PRODUCTS)]
    rest += ["broken", "buggy", "flaky", "search", "gone", "errors", "pushed"]
    assert site.paths == {f"/{page}": 1 for page in rest}
    assert {hit.headers["X-Worker"] for hit in site.hits} == {TODAY.worker_file}

    # The release has stored the first two batches, on a disk of its own.
    batches = sorted((crawl.folder / "batches").iterdir())
    assert [batch.stem for batch in batches] == [f"{number:02}" for number in range(3, 11)]
    lines = [line for batch in batches for line in batch.read_text().splitlines()]
    assert list(map(json.loads, lines)) == items[shop.ITEMS_IN_BATCHES :]
    # Only an original item is a Product, which this feed asks for.
    with (crawl.folder / "products.csv").open() as file:
        rows = [(int(row["sku"]), float(row["price"])) for row in csv.DictReader(file)]
    assert sorted(rows) == [(number, number / 4) for number in range(shop.PRODUCTS)]


def test_the_next_run_takes_over_the_queue_and_the_bloom_filter(recorded, site, open_crawl):
    crawl = open_crawl("archive", recorded, site)
    assert crawl.state["bloom"]["count"] == 6

    crawl.work_to_the_end(TODAY)

    assert crawl.items("--run", 1) == [{"page": page} for page in range(5)]
    assert crawl.items() == [{"page": page} for page in range(5, 10)]
    assert site.paths == {f"/archive/{page}": 1 for page in range(5, 10)}
    stats = json.loads(crawl.command("stats", "--run", 1))
    assert (stats["downloader/response_count"], stats["finish_reason"]) == (5, "enough")


def test_the_next_incremental_run_skips_the_stored_pages_and_item_keys(recorded, site, open_crawl):
    crawl = open_crawl("news", recorded, site)

    crawl.work_to_the_end(TODAY)

    assert site.paths == {"/news": 1, "/news/3": 1, "/news/4": 1, "/news/5": 1}
    assert shop.in_order(crawl.items()) == [{"title": "Story 3"}, {"title": "Story 4"}]


def test_a_worker_of_the_release_does_not_end_a_run_before_a_staged_commit_is_applied(
    release, start_redis, site, open_crawl
):
    crawl = open_crawl("news", redis := start_redis(), site)
    member, page = Member(run := new_run(redis.url, "news")), Page(items=[Item(binary(b"{}"))] * 5000)
    member.sync(commits=[Commit([page], token=binary(bytes(10)))], staged=True, may_lead=False)
    member.membership.leave()

    worker = crawl.add_worker(release, FLEET_LEASE_SECONDS=3, SCHEDULER_IDLE_BEFORE_CLOSE=0)
    crawl.wait_until(lambda: (state := crawl.state)["pages"] and (state["queued"], state["leased"]) == (0, 1))
    crawl.wait_for(heard_at=crawl.state["heard_at"] + 1500)
    assert crawl.state["phase"] == "running"

    pending.advance(run)
    assert worker.wait(90) == 0
    assert (crawl.state["phase"], crawl.items().count({})) == ("done", 5000)


@pytest.mark.parametrize("leader", ["release", "today"])
def test_workers_of_both_share_a_run_and_one_takes_over_from_the_other(
    release, leader, start_redis, serve, open_crawl
):
    first, second = (release, TODAY) if leader == "release" else (TODAY, release)
    assert first.worker_file != second.worker_file
    site = serve(handler := shop.Shop(is_mended=True))
    crawl = open_crawl("shop", start_redis(), site)

    def products_asked_by(version):
        asked = (hit.path for hit in site.hits if hit.headers["X-Worker"] == version.worker_file)
        return {int(path.rpartition("/")[2]) for path in asked if path.startswith("/product/")}

    handler.products = 0
    doomed = crawl.add_worker(first, FLEET_LEASE_SECONDS=3)
    crawl.wait_until(lambda: products_asked_by(first))
    survivor = crawl.add_worker(second, FLEET_LEASE_SECONDS=3)
    crawl.wait_until(lambda: products_asked_by(second))
    handler.products = 25
    crawl.wait_for(items=25)
    crawl.wait_until(lambda: max(products_asked_by(first)) >= 25)
    doomed.kill()
    handler.products = shop.PRODUCTS

    assert survivor.wait(120) == 0, crawl.log
    items = crawl.items()
    assert shop.in_order(items) == shop.in_order(shop.whole_shop())
    assert min(products_asked_by(second)) < 25 and crawl.state["recovered"]
    counted = {
        one["class"]: one["items"] for one in map(json.loads, crawl.command("fields", "--json").splitlines())
    }
    assert 0 < counted["Product"] < shop.PRODUCTS
    batches = sorted((crawl.folder / "batches").glob("*.jsonl"))
    assert [json.loads(line) for batch in batches for line in batch.read_text().splitlines()] == items
