"""The list of crawls."""

import re

from playwright.sync_api import expect

from crawlfleet_store.store import open_store
from kit.made_runs import MadeRun
from kit.members import Member, new_run


def test_what_needs_attention_comes_first_and_the_list_can_be_searched(
    start_redis, start_console, tmp_path, visit
):
    redis, store = start_redis(), open_store(str(tmp_path / "store"), create=True)
    page = visit(start_console("--redis-url", redis.url).url())
    names = page.get_by_role("rowheader").get_by_role("link")
    expect(page.get_by_text("No crawls yet")).to_be_visible()

    orphan = new_run(redis.url, "orphan")
    for number in range(50):
        MadeRun(new_run(redis.url, f"fine-{number:02}")).add(1).end()
    nightly = MadeRun(new_run(redis.url, "nightly"), store).add(1, 2, 3).end()
    nightly.next().add(1, 2, 3, 4).end().next().add(1).end(succeeded=False)
    Member(orphan).membership.leave(None)
    new_run(redis.url, "paused").set_paused(True)

    expect(names).to_have_text(["nightly", "orphan", "paused", *(f"fine-{one:02}" for one in range(47))])
    expect(page.get_by_role("row", name="nightly")).to_contain_text("TooFewItems")
    expect(page.get_by_role("row", name="orphan")).to_contain_text("No worker is running")
    expect(page.get_by_role("img", name="Items in the last runs: 3, 4, 1")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    expect(names).to_have_text(["fine-47", "fine-48", "fine-49"])

    page.get_by_role("link", name="Need attention 2").click()
    expect(names).to_have_text(["nightly", "orphan"])
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("toofew")
    expect(names).to_have_text(["nightly"])
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page).to_have_url(re.compile(r"\?state=attention&q=toofew$"))
    page.reload()
    expect(names).to_have_text(["nightly"])
    visit.check(page)
    page.get_by_role("searchbox").fill("paused")
    page.get_by_role("link", name="Show all crawls").click()
    expect(names).to_have_count(50)

    names.first.click()
    expect(page.get_by_role("main")).to_contain_text("TooFewItems")
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="Run 2").click()
    expect(page.locator(".stat", has_text="Items").locator("b")).to_have_text("4")
    expect(page.get_by_role("link", name="Go to the latest run")).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)
