"""Looking into the queue and the hosts, and dropping a trap after a preview."""

from playwright.sync_api import expect

from crawlfleet_frontier import runs
from crawlfleet_frontier.messages import Backoff, Child, HostFeedback, HostReport, Page
from crawlfleet_frontier.run import Run
from kit.console import MARKUP
from kit.datasets import dataset_in, items_in
from kit.members import HOUR, Member, new_run, request
from kit.sites import trapped


def rows(page, table):
    return page.get_by_role("table", name=table).locator("tbody tr")


def test_a_trap_is_dropped_after_a_preview_and_the_crawl_ends_whole(fleet, visit, serve, start_fleet):
    site, names = serve(trapped(20, forks=3)), {"crawl": "trapped", "name": "trapped"}
    where = {"redis_url": fleet.redis.url, "store": str(fleet.store), "settings": {"DOWNLOAD_DELAY": 0.02}}
    crawl = start_fleet(startUrls=[site.url("/0")], **names, **where)
    crawl.wait_for(queued=100)
    page = visit(fleet.url("crawls/trapped/hosts"))
    expect(rows(page, "Hosts")).to_contain_text("127.0.0.1")

    page.get_by_role("link", name="Queue", exact=True).click()
    expect(first := rows(page, "Queued").first).to_contain_text(r"/calendar/\d+$")
    first.get_by_role("link", name="Preview drop").click()
    page.get_by_role("button", name="Drop these requests").click()
    expect(dialog := page.get_by_role("dialog")).to_contain_text("will lack their items")
    visit.check(page)
    dialog.get_by_role("button", name="Cancel").click()
    assert crawl.state.drops == {}
    page.get_by_role("button", name="Drop these requests").click()
    dialog.get_by_role("button", name="Drop these requests").click()

    assert crawl.finish().state.outcome.succeeded
    items = items_in(dataset_in(fleet.store, crawl="trapped"))
    assert sum("calendar" not in item["url"] for item in items) == 20
    expect(page.locator(".state")).to_contain_text("were dropped, so the run lacks their items")
    page.get_by_role("link", name="Items", exact=True).click()
    expect(page.locator(".note")).to_contain_text("were dropped, so the run lacks their items")


def test_a_long_queue_is_previewed_from_a_sample_and_a_drop_is_undone(fleet, visit):
    member = Member(run := new_run(fleet.redis.url, "sampled"))
    member.queue(f"https://ann:hunter2@shop.test/{'day' if n < 6000 else 'p'}/{n}" for n in range(8000))
    member.queue([f"https://shop.test/{MARKUP}", "javascript:alert(1)"], host=MARKUP)
    page = visit(fleet.url("crawls/sampled/queue"), dark=True, width=390)
    expect(page.locator("main")).to_contain_text("Estimated from a sample")
    expect(page.locator("main")).to_contain_text(MARKUP)
    assert "hunter2" not in page.content()
    visit.check(page)

    (search := page.get_by_role("searchbox")).fill("/day/(")
    expect(page.locator("#mistake")).to_contain_text("is not valid: missing )")
    expect(page.get_by_role("button", name="Drop these requests")).to_have_count(0)
    search.fill(r"/day/\d*7$")
    page.get_by_role("link", name="Count exactly").click()
    expect(page.locator("#preview")).to_contain_text("This matches 600 of 8,002 queued requests")
    page.get_by_role("button", name="Drop these requests").click()
    page.get_by_role("dialog").get_by_role("button", name="Drop these requests").click()
    expect(page.locator("#toasts")).to_contain_text("Removed 600 requests")
    expect(rows(page, "Drops")).to_contain_text("In force")

    page.get_by_role("button", name="Undo").click()
    expect(rows(page, "Drops")).to_contain_text("Undone")
    state = run.snapshot().state
    assert (state.queued, state.drops[r"/day/\d*7$"].in_force) == (7402, False)


def test_a_preview_of_one_run_drops_nothing_from_the_next(fleet, visit):
    Member(new_run(fleet.redis.url, "moved")).queue(["https://shop.test/day/1"])
    page = visit(fleet.url("crawls/moved/queue?match=day&exact=1"))
    runs.begin(second := Run(fleet.redis.client, "moved", 2))

    page.get_by_role("button", name="Drop these requests").click()
    page.get_by_role("dialog").get_by_role("button", name="Drop these requests").click()

    expect(page.locator("#toasts")).to_contain_text("Run 1 is not under way")
    assert second.snapshot().state.drops == {}


def test_among_many_hosts_the_one_that_backs_off_is_shown_and_any_can_be_found(fleet, visit):
    member = Member(new_run(fleet.redis.url, "broad"))
    member.commit(Page([Child(f"h{n}.test", "0", request(f"https://h{n}.test/")) for n in range(1500)]))
    member.queue([f"https://shop.test/{n}" for n in range(300)])
    member.queue(["https://odd.test/"] * 280, host=f"ann:hunter2@{MARKUP}")
    backoff = HostFeedback(backoff=Backoff(HOUR, HOUR, False, "HTTP 429"))
    member.sync(hosts={"shop.test": HostReport(0, 0, 0, 0, backoff)})

    page = visit(fleet.url("crawls/broad/hosts"))

    expect(page.locator("main")).to_contain_text("too many hosts to list at once")
    expect(rows(page, "Hosts").first).to_contain_text("It answered HTTP 429")
    expect(rows(page, "Hosts").nth(1)).to_contain_text(MARKUP)
    assert "hunter2" not in page.content()
    visit.check(page)
    page.get_by_role("searchbox").fill("h1499")
    expect(rows(page, "Hosts")).to_have_count(1)
    page.get_by_role("link", name="h1499.test").click()
    page.get_by_role("link", name="Count exactly").click()
    expect(page.locator("#preview")).to_contain_text("This matches 1 of 2,080")


def test_a_run_with_nothing_to_show_says_why(fleet, visit):
    new_run(fleet.redis.url, "empty")
    page = visit(fleet.url("crawls/empty/queue"))
    for path, text in {
        "empty/queue": "Nothing is queued",
        "empty/queue?match=a": "This matches no queued request",
        "empty/queue?match=b": "If you expected a match",
        "empty/hosts": "No host has work",
        "empty/hosts?q=a": "No host matches",
        "shop/queue": "This run has ended",
        "shop/hosts": "This run has ended",
    }.items():
        page.goto(fleet.url(f"crawls/{path}"))
        expect(page.locator("main")).to_contain_text(text)
