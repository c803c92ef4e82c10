"""`fields`, `diff` and the gates, night after night."""

import asyncio
import json
from pathlib import Path
from uuid import uuid4

import pytest
from aiohttp import web
from msgspec.structs import replace

from crawlfleet import Error, Incomplete, NotFound, connect
from crawlfleet_frontier import ending, waits
from crawlfleet_store.store import open_store
from kit.commands import crawlfleet_in
from kit.fleets import write_files
from kit.made_runs import MadeRun
from kit.sites import html
from kit.stores import S3Server

SPIDER = """
import time, scrapy

class Product(scrapy.Item):
    sku, price, seller, seen_at, ean = (scrapy.Field() for _ in range(5))

class Test(scrapy.Spider):
    name = "test"
    custom_settings = {"FLEET_ITEM_KEY": "sku", "CONCURRENT_REQUESTS": 2}

    def parse(self, response):
        for link in response.css("a"):
            yield response.follow(link, self.product)

    def product(self, response):
        sku, price = int(response.css("title::text").get()), response.css(".price::text").get()
        for _ in range(2):
            yield Product(sku=sku, price=price, seller={"name": "Ann"}, seen_at=time.time())
"""


class Shop:
    query = ""

    def __init__(self):
        self.skus, self.prices, self.css_class, self.held_from = range(20), {}, "price", 1000

    async def __call__(self, request):
        if not request.path[1:].isdigit():
            return (
                html("Shop", [f"/{sku}{self.query}" for sku in self.skus])
                if request.path == "/"
                else web.Response(status=404)
            )
        self.held_from -= 1
        while self.held_from < 0:
            await asyncio.sleep(0.05)
        sku = int(request.path[1:])
        return html(sku, body=f'<p class="{self.css_class}">{self.prices.get(sku, 5)}</p>')


@pytest.fixture
def shop(serve):
    shop = Shop()
    shop.url = serve(shop).url("/")
    return shop


@pytest.fixture
def night(crawlfleet, shop, start_fleet):
    crawl, numbers = uuid4().hex, iter(range(1, 100))

    def start(**settings):
        place = {"crawl": crawl, "run": next(numbers), "store": str(Path("data").resolve())}
        return start_fleet(code=SPIDER, startUrls=[shop.url], settings=settings, **place)

    return start


@pytest.fixture
def stored(crawlfleet):
    return lambda command, *more: crawlfleet(command, "test", *more, "--store", "data")


def rows(result):
    assert result.code == 0, result
    return [json.loads(line) for line in result.out.splitlines()]


def test_a_renamed_class_fails_each_night_until_the_change_is_accepted(shop, night, stored):
    def outcome():
        return (
            night(
                FLEET_MAX_DROP=0.2,
                FEEDS={str(Path("feed.jl").resolve()): {"format": "jl", "overwrite": True}},
            )
            .finish()
            .state.outcome
        )

    assert outcome().succeeded
    shop.skus, shop.prices, shop.css_class = range(1, 21), {}, "cost"
    failed, feed = outcome(), Path("feed.jl").read_text()

    assert (failed.succeeded, failed.reason, feed.count('"price": "5"'), feed.count("null")) == (
        False,
        "BelowBaseline",
        20,
        0,
    )
    assert failed.message.startswith(
        'The field "price" is filled in 0 of 20 items (0%); it was 100% in run 1, and FLEET_MAX_DROP allows '
        f"20% less. Examples: <{shop.url}"
    )
    seal = json.loads(Path("data/test/2/manifest.json").read_text())["seal"]
    assert (seal["message"], seal["checks"]["baseline"]) == (failed.message, [1])
    assert [(one["field"], one["found"], len(one["urls"])) for one in seal["checks"]["violations"]] == [
        ("price", 0, 3)
    ]
    table = stored("fields")
    assert table.out.splitlines() == [
        "FIELD         RUN 2   RUN 1   TYPES",
        "(items)       20      20",
        "ean           0%      0%      -",
        "price         0%      100%    null",
        "seen_at       100%    100%    number",
        "seller        100%    100%    object",
        "seller.name   100%    100%    string",
        "sku           100%    100%    number",
    ]
    assert table.err == f"Failed: {failed.message}\n"
    price = rows(stored("fields", "--json"))[1]
    assert (price["class"], price["filled"], price["earlier"], price["violation"]) == (
        "Product",
        0,
        {"1": 1},
        failed.message,
    )
    changes = stored("diff", "--ignore", "seen_at")
    assert '~ {"sku": 7}  price: "5" -> null' in changes.out.splitlines()
    assert changes.err.splitlines() == [
        "From run 1 to run 2: 1 added, 19 changed, 1 removed, 0 unchanged",
        "Changed most: price in 19 items",
        'Run 2 has failed a gate, so an item that is "removed" may still be on the site.',
    ]
    mistyped = stored("diff", "--key", "SKU")
    assert (mistyped.code, mistyped.out) == (2, "")
    assert "no item has the key (SKU)" in mistyped.err and "such as: sku, price" in mistyped.err
    assert {one["price"] for one in rows(stored("items", "--last-good"))} == {"5"}

    assert outcome().reason == "BelowBaseline"
    with connect(store="data") as fleet:
        crawl = fleet.crawl("test")
        assert (crawl.last_good_run().number, len(crawl.run().fields().violations)) == (1, 1)
        assert list(difference := crawl.run().diff(ignore=["seen_at"])) == []
        assert (difference.old, difference.key, difference.counts["unchanged"]) == (2, ["sku"], 20)
        with pytest.raises(Incomplete, match="BelowBaseline"):
            crawl.run().items()
        with pytest.raises(TypeError, match="number of a run"):
            crawl.run().diff(crawl.run(1))
        assert stored("runs", "--accept", 3).out == "Accepted run 3 of test as the baseline\n"
        assert "failed a gate" not in stored("diff", 1, 3).err
        assert (len(list(crawl.last_good_run().items())), crawl.last_good_run().outcome) == (20, "Failed")
    assert outcome().succeeded
    assert [one["good"] for one in rows(stored("runs", "--json"))] == [True, False, True, True]
    assert [line.split()[-1] for line in stored("runs").out.splitlines()[:3]] == ["GOOD", "yes", "-"]
    assert json.loads(Path("data/test/4/manifest.json").read_text())["seal"]["checks"]["baseline"] == [3]


def test_an_incremental_run_is_not_held_to_a_count_and_diff_says_what_removed_means(shop, night, stored):
    gates = {"FLEET_INCREMENTAL": True, "FLEET_MAX_DROP": 0.1, "FLEET_REQUIRED_FIELDS": ["price"]}
    night(**gates).finish()
    shop.skus = range(22)

    assert night(**gates).finish().state.outcome.succeeded

    result = stored("diff", 1, 2, "--json")
    doubts = [(one["change"], one["doubt"]) for one in rows(result)]
    doubt = "Run 2 is incremental (it leaves out what earlier runs have stored)"
    assert sorted(doubts) == [("added", None)] * 2 + [("removed", doubt)] * 20
    assert f'{doubt}, so an item that is "removed" may still be on the site.' in result.err


def test_an_incremental_run_that_fails_a_gate_says_how_to_gather_its_pages_again(shop, night, stored):
    key = "k3y0123456789abcdef"
    shop.css_class, shop.query = "cost", f"?key={key}&access_token=hunter2&{'x' * 200}"
    gates = {"FLEET_REQUIRED_FIELDS": ["price"], "SHOP_KEY": key, "FLEET_MAXDROP": 0.2}

    first = night(FLEET_INCREMENTAL=True, **gates).finish()

    message = first.state.outcome.message
    assert message.startswith('The field "price"') and "?key=REDACTED&access_token=REDACTED&" in message
    assert message[:1000].endswith("To get them, run once with FLEET_INCREMENTAL set to false.")
    assert key not in json.dumps(json.loads(Path("data/test/1/manifest.json").read_text()))
    assert "FLEET_MAXDROP is no setting of crawlfleet's. Did you mean FLEET_MAX_DROP?" in first.warnings
    shop.css_class = "price"
    assert night(FLEET_INCREMENTAL=False, **gates).finish().state.outcome.succeeded
    assert [one["price"] for one in rows(stored("items"))] == ["5"] * 20


def test_a_stopped_run_is_no_baseline_and_the_run_that_continues_it_is_judged_whole(shop, night, stored):
    night().finish()
    shop.held_from = 4
    stopped = night(SCHEDULER_PERSIST=True, SCHEDULER_FLUSH_ON_START=True, FLEET_MAX_DROP=0.1)
    stopped.wait_for(items=4)
    ending.cancel(stopped.run)
    stopped.wait_until(lambda: stopped.state.phase != "running")
    shop.held_from = 1000

    assert stopped.finish().state.outcome.succeeded and stopped.state.items < 18
    assert "Run 2 is partial (the run was stopped before" in stored("diff").err
    assert "cannot be accepted: its items may not be all" in stored("runs", "--accept", 2).err

    last = night(SCHEDULER_PERSIST=True, FLEET_MAX_DROP=0.1).finish().state

    assert last.outcome.succeeded and last.items == 20 - stopped.state.items
    assert {one["items"] for one in rows(stored("fields", "--json"))} == {20}
    checks = open_store("data").dataset("test", 3).manifest().seal.checks
    assert (checks.baseline, checks.incremental) == ((1,), False)
    assert (
        stored("diff", "--ignore", "seen_at").err
        == "From run 1 to run 3: 0 added, 0 changed, 0 removed, 20 unchanged\n"
    )


@pytest.mark.slow
def test_the_gate_waits_for_a_store_that_is_away(shop, start_fleet, new_folder, cleanup):
    cleanup((s3 := S3Server(new_folder())).kill)
    env = {f"FLEET_STORE_{name}": value for name, value in s3.variables.items()}
    crawl = {"code": SPIDER, "startUrls": [shop.url], "crawl": uuid4().hex, "store": s3.new_url(), "env": env}
    start_fleet(**crawl).finish()
    shop.skus, shop.held_from = range(10), 4
    second = start_fleet(**crawl, run=2, settings={"FLEET_MAX_DROP": 0.2})
    second.wait_for(items=4)
    s3.kill()
    shop.held_from = 1000

    second.wait_until(lambda: "FLEET_MAX_DROP waits for the earlier runs" in str(waits.read(second.run)))
    s3.start()

    assert second.finish().state.outcome.message.startswith("The run has 10 items, against 20 in run 1")


def test_with_no_store_a_required_field_fails_the_command_and_max_drop_says_that_it_cannot_work(
    crawlfleet, shop, start_redis, tmp_path
):
    project = {"scrapy.cfg": "[settings]\ndefault = settings", "settings.py": 'SPIDER_MODULES = ["spider"]'}
    write_files(tmp_path, project | {"spider.py": f"{SPIDER}    start_urls = [{shop.url!r}]"})
    where = ("--redis-url", start_redis().url)
    gates = ("-s", 'FLEET_REQUIRED_FIELDS={"prices": 0.5}', "-s", "FLEET_MAX_DROP=0.2")

    done = crawlfleet_in(tmp_path, "run", "test", "-w", 1, "-sSCHEDULER_PERSIST=1", *gates, *where)

    assert done.returncode == 1, done.stderr
    assert "RequiredFieldsMissing" in done.stderr and 'Did you mean "price"?' in done.stderr
    assert "run once with SCHEDULER_FLUSH_ON_START set to true" in done.stderr
    assert "FLEET_MAX_DROP is not checked, because it needs a store" in done.stderr
    shown = crawlfleet("fields", "test", *where)
    assert "price         100%    string" in shown.out and 'Failed: The field "prices"' in shown.err
    assert "has no good run" in crawlfleet("items", "test", "--last-good", *where).err
    assert "only a store keeps a baseline" in crawlfleet("runs", "test", "--accept", 1, *where).err


def test_a_percentage_stops_the_worker_before_it_fetches_a_page(night):
    fleet = night(FLEET_REQUIRED_FIELDS={"price": 95})

    assert fleet.workers[0].wait(90) == 1
    assert (fleet.state.error.reason, fleet.state.pages) == ("InvalidSettings", 0)
    assert fleet.state.error.message.endswith("For 95%, write 0.95")


def test_runs_of_older_workers_and_manifests_are_summarised_and_compared_from_their_items(crawlfleet, run):
    def command(name, *more):
        return crawlfleet(name, run.crawl, *more, "--store", "data")

    first = MadeRun(run, open_store("data", create=True)).add(1, 2, None).end()
    manifest, version = first.dataset.read()
    first.dataset.publish(replace(manifest, seal=replace(manifest.seal, fields=None, checks=None)), version)
    assert "has no run before run 1" in command("diff").err
    second = first.next().add(2, 3).end(succeeded=False)

    assert [
        (one["field"], one["filledItems"], one["items"])
        for one in rows(command("fields", "--last-good", "--json"))
    ] == [("n", 2, 3)]
    assert [(one["filled"], one["earlier"]) for one in rows(command("fields", "--json"))] == [
        (1, {"1": None})
    ]
    whole, keyed = command("diff"), command("diff", "--key", "n", "--json")
    assert sorted(whole.out.splitlines()) == ['+ {"n": 3}', '- {"n": 1}', '- {"n": null}']
    assert "no FLEET_ITEM_KEY" in whole.err and "Run 2 is partial (the run failed (TooFewItems))" in whole.err
    assert [one["key"] for one in rows(keyed)] == [None, {"n": 1}, {"n": 3}]
    assert "cannot be accepted" in command("runs", "--accept", 2).err
    assert command("fields", "--run", 1, "--last-good").code == 2

    Path("data", second.dataset.folder, second.dataset.manifest().segments[0].path).write_bytes(b"cut")
    damaged = command("diff")
    assert (damaged.code, damaged.out) == (2, "") and ".jsonl.zst is damaged" in damaged.err
    Path("data", second.dataset.folder, "manifest.json").write_text("{")
    with connect(store="data") as fleet:
        with pytest.raises(Error, match=r"manifest\.json is damaged"):
            fleet.crawl(run.crawl).last_good_run()
        with pytest.raises(NotFound):
            fleet.crawl(run.crawl).run(1).diff(7)
