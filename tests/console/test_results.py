"""What a run has stored: its problems, log, items, fields, changes and archive."""

import asyncio
import csv
import json
import re
from pathlib import Path
from threading import Event

import pyarrow.parquet
import pytest
from playwright.sync_api import expect

from crawlfleet_frontier.messages import Item, Page
from crawlfleet_frontier.scripts import binary
from crawlfleet_store.store import open_store
from kit.console import MARKUP
from kit.made_runs import MadeRun
from kit.members import new_run
from kit.price_lists import GONE, PRODUCTS, crawl_price_list
from kit.sites import html

FAILURES = GONE + 1  # With the page whose callback raises.


@pytest.fixture(scope="module")
def prices(fleet, tmp_path_factory):
    crawl_price_list(tmp_path_factory.mktemp("prices"), fleet.redis, fleet.store)
    return lambda path: fleet.url(f"crawls/prices/{path}")


def made(fleet, name):
    return MadeRun(new_run(fleet.redis.url, name), open_store(str(fleet.store)))


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def search(page, text, extent):
    page.get_by_role("searchbox").fill(text)
    expect(page.locator("#extent")).to_have_text(extent)


def saved(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    return download.value.suggested_filename, Path(download.value.path())


def test_a_failed_run_shows_its_gate_exceptions_and_failures_and_can_be_accepted(prices, visit):
    page = visit(prices("problems"))
    gate = page.locator(".gate").filter(has=page.locator("h3 code", has_text="price"))
    expect(gate).to_contain_text("FLEET_MAX_DROP")
    expect(gate.locator(".stat")).to_have_text(["Found25%", "Needed80%"])
    expect(gate.get_by_role("listitem").first).to_contain_text("/shelf/")
    expect(page.locator("pre")).to_contain_text("in parse")
    expect(page.locator(".entry", has_text="ValueError")).to_contain_text(MARKUP)
    assert rows(page, "Failed requests").count() == 5
    visit.check(page)

    page.get_by_role("button", name="Accept as the baseline").click()
    page.get_by_role("dialog").get_by_role("button", name="Accept as the baseline").click()
    expect(page.locator("main")).to_contain_text("Later runs are compared with this one")

    follow(page, f"See and search all {FAILURES}")
    expect(rows(page, "Failed requests")).to_have_count(FAILURES)
    search(page, "GONE/3 É", f"1 match in all {FAILURES} failures")
    expect(rows(page, "Failed requests")).to_contain_text("503")


def test_the_log_is_searched_and_keeps_no_password(prices, visit):
    page = visit(prices("logs"), dark=True, width=390)
    records = page.get_by_role("list", name="Log").get_by_role("listitem")
    expect(records).to_have_count(100)
    follow(page, "Last")
    expect(records.last).to_be_visible()
    first, last, total = re.findall(r"\d+", page.inner_text("#extent"))
    assert int(last) == int(total) == int(first) + 99
    follow(page, "Previous")
    expect(page.locator("#extent")).to_contain_text(f"\N{EN DASH}{int(first) - 1}")

    page.get_by_label("Level").select_option("warning")
    search(page, "ODD PAGE", f"1 match in all {total} log records")
    expect(records).to_contain_text(f"redis://ann:***@cache.test {MARKUP}")
    assert records.locator("mark").inner_text() == "odd page" and "hunter2" not in page.content()


def test_items_are_paged_searched_and_downloaded_whole(prices, visit):
    page = visit(prices("items?run=1"))
    expect(page.locator("#extent")).to_have_text(f"Items 1\N{EN DASH}50 of {PRODUCTS}")
    follow(page, "Last")
    page.reload()
    expect(rows(page, "Items")).to_have_count(20)
    for text, count in [("BRÛLÉE", 24), ('12" w', 24), ("price", 0), ("sale", 40)]:
        search(page, "a001", f"1 match in all {PRODUCTS} items")
        search(page, text, f"{count} matches in all {PRODUCTS} items")
    search(page, "shelf", f"50 matches in items 1\N{EN DASH}50 of {PRODUCTS}. The rest is not searched yet.")
    follow(page, "Search further")
    expect(page.locator("#extent")).to_contain_text("in items 51\N{EN DASH}100")
    search(page, "onerror", f"1 match in all {PRODUCTS} items")
    assert "hunter2" not in page.content()
    visit.check(page)

    rows(page, "Items").get_by_role("link").click()
    expect(page.get_by_role("table")).to_contain_text(MARKUP)
    expect(page.locator("pre")).to_contain_text("ann:***@")
    assert "hunter2" not in page.content()
    visit.check(page)

    readers = {
        "JSON Lines": lambda path: [json.loads(line)["sku"] for line in path.read_text().splitlines()],
        "CSV": lambda path: [row["sku"] for row in csv.DictReader(path.read_text().splitlines())],
        "Parquet": lambda path: pyarrow.parquet.read_table(path)["sku"].to_pylist(),
    }
    for label, read in readers.items():
        page.goto(prices("items?run=1"))
        follow(page, label)
        expect(page.locator(".note")).to_have_text("Run 1 has 1 failed request.")
        name, path = saved(page, "Save the file")
        assert name.startswith("prices-run-1.") and "partial" not in name
        assert sorted(read(path)) == [f"A{number:03}" for number in range(PRODUCTS)]


def test_a_live_run_shows_its_items_as_they_come_and_its_file_is_partial(fleet, visit, serve, start_fleet):
    may_end = Event()

    async def slow(request):
        while request.path == "/last" and not may_end.is_set():
            await asyncio.sleep(0.05)
        return html(request.path, ["/last"])

    rules = {"extract": [{"fields": {"title": {"css": "title::text"}}}]}
    where = {"crawl": "growing", "name": "growing", "redis_url": fleet.redis.url}
    crawl = start_fleet(startUrls=[serve(slow).url("/first")], rules=rules, **where)
    try:
        crawl.wait_for(items=1)
        page = visit(fleet.url("crawls/growing/logs"))
        expect(page.locator("main")).to_contain_text("only its last warnings and errors")
        for tab, text in [("Archive", "has no store"), ("Changes", "No earlier run"), ("Fields", "title")]:
            follow(page, tab)
            expect(page.locator("#content")).to_contain_text(text)
        follow(page, "Items")
        follow(page, "JSON Lines")
        expect(page.locator(".state")).to_contain_text("This file is partial")
        name, path = saved(page, "Save the partial file")
        assert name == "growing-run-1.partial.jsonl" and len(path.read_text().splitlines()) == 1
        follow(page, "Back to the items")
        expect(page.locator("main")).to_contain_text("These may not be all the items")
    finally:
        may_end.set()
    expect(rows(page, "Items")).to_have_count(2)
    expect(page.locator("main")).not_to_contain_text("may not be all")


def test_a_list_that_is_read_once_still_shows_the_runs_phase_and_its_end(fleet, visit):
    run = made(fleet, "framed").add(*range(60))
    page = visit(fleet.url("crawls/framed/items"))
    expect(page.locator("#extent")).to_contain_text("of 60")
    run.add(60)
    run.run.set_paused(True)
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    expect(page.locator("#extent")).to_contain_text("of 60")
    run.end()
    expect(page.locator("#phase")).to_have_text("Succeeded")
    expect(page.locator("#extent")).to_contain_text("of 61")


def test_a_long_value_hides_no_column_and_a_live_run_waits_to_be_compared(fleet, visit):
    run = made(fleet, "wordy")
    item = dict.fromkeys("abc", "W" * 5000) | {"last": 1}
    run.member.commit(Page(items=[Item(binary(json.dumps(item).encode()))]))
    run.end().next()
    page = visit(fleet.url("crawls/wordy/items?run=1"))
    expect(page.get_by_role("columnheader", name="last")).to_be_in_viewport(ratio=0.9)
    page.goto(fleet.url("crawls/wordy/changes"))
    expect(page.locator(".state")).to_contain_text("This run has not ended")


def test_a_page_spans_the_store_and_redis_and_damage_gives_no_file(fleet, visit):
    run = made(fleet, "split").add(*range(30)).hand_over().add(*range(30, 60)).hand_over().add(*range(60, 90))
    page = visit(fleet.url("crawls/split/items?after=25"))
    expect(rows(page, "Items").locator("td")).to_have_text([str(number) for number in range(25, 75)])
    page.goto(fleet.url("crawls/split/items?after=500"))
    expect(page.locator(".state")).to_contain_text("No further items")

    run.end()
    sorted((fleet.store / run.dataset.folder / "items").iterdir())[1].write_bytes(b"cut")
    page.goto(fleet.url("crawls/split/items?after=60"))
    expect(rows(page, "Items")).to_have_count(30)  # It reads only the segment that it shows.
    for path, status, text in [
        ("items/download?format=jsonl", 409, "is damaged"),
        ("items/file?format=jsonl", 409, "is damaged"),
        ("items?q=nowhere", 409, "is damaged"),
        ("items/91", 404, "has no item 91. It has 90"),
        ("items/download?format=exe", 400, "must be one of"),
        ("items?after=-1", 400, "whole number"),
    ]:
        url = fleet.url(f"crawls/split/{path}")
        while (reply := page.request.get(url)).ok and "spinner" in reply.text():
            pass
        assert reply.status == status and text in reply.text()


def test_the_fields_show_what_has_fallen_and_where(prices, visit):
    page = visit(prices("fields"), width=390)
    price = rows(page, "Fields").filter(has=page.locator("code", has_text="price"))
    expect(price.locator("td")).to_contain_text(["25%", "100%"])
    expect(price).to_contain_text("Missed its gate")
    expect(page.get_by_role("table", name="Fields")).to_contain_text(MARKUP)
    expect(page.locator(".chart .u-legend")).to_contain_text("price")
    visit.check(page)
    price.get_by_text("Pages where it is empty").click()
    price.get_by_role("link", name="Source").first.click()
    expect(page.locator("#source")).to_contain_text("<i>")


def test_two_runs_are_compared_and_a_removal_is_in_doubt_after_failures(prices, visit):
    page = visit(prices("changes"), dark=True)
    counts = page.locator("#counts .stat")
    expect(counts).to_have_text(["Added 1", "Changed 90", "Removed 1", "Unchanged 29"])
    expect(page.locator("main")).to_contain_text(f"{FAILURES} failed requests")
    expect(rows(page, "Changes").filter(has_text="A002")).to_contain_text("price 12 → null")
    expect(rows(page, "Changes").filter(has_text="A001")).to_contain_text("<img src=x")
    visit.check(page)
    page.get_by_label("Ignore").fill("price")
    expect(counts).to_have_text(["Added 1", "Changed 1", "Removed 1", "Unchanged 118"])
    counts.filter(has_text="Removed").click()
    expect(rows(page, "Changes")).to_contain_text(["Removed Uncertain A000"])
    assert "hunter2" not in page.content()
    page.close()


def test_a_large_comparison_waits_to_be_asked_and_says_that_a_run_is_partial(fleet, visit):
    run = made(fleet, "halved")
    for first in range(0, 14_000, 2000):
        run.add(*range(first, first + 2000))
    run = run.end().next()
    for first in range(0, 8000, 2000):
        run.add(*range(first, first + 2000))
    run.end(succeeded=False)
    page = visit(fleet.url("crawls/halved/changes"))
    expect(page.locator("main")).to_contain_text("Run 2 is partial")
    follow(page, "Compare")
    expect(page.locator("#counts")).to_contain_text("Removed 6,000")
    expect(page.locator("main")).to_contain_text("The first 1,000 of each kind are listed")
    page.close()


def test_an_archived_page_is_shown_as_text(prices, visit):
    page = visit(prices("archive"))
    expect(rows(page, "Downloads")).to_have_count(7 + GONE)
    visit.check(page)
    for path, text in [
        ("/logo", "is not text"),
        ("/shelf/1", "Set-Cookie: ***"),
        ("/broken", f"{MARKUP} Grüße"),
    ]:
        page.goto(prices("archive"))
        search(page, path, f"1 match in all {7 + GONE} downloads")
        rows(page, "Downloads").get_by_role("link").click()
        expect(page.locator("main")).to_contain_text(text)
        assert "hunter2" not in page.content()
