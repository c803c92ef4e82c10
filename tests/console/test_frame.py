"""What every page has: its guard, its frame, and what it does when a server is away."""

import re
import signal
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect

from crawlfleet._targets.opening import open_place
from crawlfleet_console.app import create_app
from crawlfleet_store.store import open_store
from kit.commands import crawlfleet_in
from kit.console import MARKUP
from kit.made_runs import MadeRun
from kit.members import new_run
from kit.waiting import wait_until


def test_every_route_answers_401_without_the_token(fleet):
    rules = create_app(place=None).url_map.iter_rules()
    paths = {re.sub("<.*?>", "console.css" if "static" in rule.rule else "shop", rule.rule) for rule in rules}
    token = urlsplit(fleet.console.address).path.strip("/")
    with requests.Session() as session:
        assert session.get(fleet.url("static/console.css")).ok and session.get(fleet.url()).ok
        assert not session.cookies

        assert {"/", "/static/console.css", "/crawls/shop/runs"} <= paths
        for path in (*paths, "/nothing", "/é"):
            for prefix in ("", f"/{token[:-1]}", f"/{token}x"):
                for method in ("GET", "POST"):
                    reply = session.request(method, fleet.console.origin + prefix + path)
                    assert reply.status_code == 401 and token not in reply.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(fleet, headers):
    assert requests.get(fleet.url(), headers=headers).status_code == 403
    assert requests.post(fleet.url("crawls/shop/stop"), headers=headers).status_code == 403


def test_every_reply_has_a_strict_policy(fleet):
    for url in (fleet.url(), fleet.url("nothing"), fleet.url("static/console.js"), fleet.console.origin):
        policy = requests.get(url).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert not re.search(r"unsafe|\*|http|data:", policy)


def test_the_browser_is_opened_with_an_address_that_works_once(fleet, start_console, tmp_path):
    opened = tmp_path / "opened"
    browser = f"sh -c 'echo $0 > {opened}' %s"
    console = start_console("--store", fleet.store, env={"BROWSER": browser}, flags=())
    ticket = wait_until(lambda: opened.exists() and opened.read_text().strip())

    assert console.address != fleet.console.address and console.address.rstrip("/") not in ticket
    assert requests.get(ticket).url == console.address
    assert requests.get(ticket).status_code == 401
    console.process.send_signal(signal.SIGINT)
    assert console.process.wait() == 0


def test_a_port_that_is_taken_is_named(fleet, tmp_path):
    port = urlsplit(fleet.console.address).port
    result = crawlfleet_in(tmp_path, "ui", "--no-browser", "--port", port, "--store", fleet.store)

    assert result.returncode == 2
    assert f"port {port} cannot be used: Address already in use." in result.stderr


def test_a_crawl_is_reached_by_keyboard_in_the_dark_on_a_narrow_screen(fleet, visit):
    page = visit(fleet.url("?q=shop"), dark=True, width=375)
    visit.check(page)
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_focused()
    page.get_by_role("link", name="shop", exact=True).press("Enter")
    page.get_by_role("link", name="Runs", exact=True).press("Enter")

    expect(page).to_have_url(fleet.url("crawls/shop/runs"))
    expect(page.get_by_role("row", name="Run 1")).to_contain_text("12")


def test_a_name_with_markup_and_slashes_is_text_and_has_an_address(fleet, visit):
    MadeRun(new_run(fleet.redis.url, name := f"a/b%2F?{MARKUP}")).add(1).end()
    page = visit(fleet.url("?q=onerror"))
    page.get_by_role("link", name=name).click()

    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def test_a_wrong_address_says_what_is_wrong(fleet):
    reply = requests.get(fleet.url("crawls/shop/runs?run=9"))
    assert reply.status_code == 404 and "no run 9 of shop" in reply.text
    reply = requests.get(fleet.url("crawls/shop/runs?run=x"))
    assert reply.status_code == 400 and "must be a whole number" in reply.text


def test_pages_say_that_redis_is_away_and_recover(start_redis, start_console, visit):
    redis = start_redis("--appendonly", "yes", "--appendfsync", "always", "--requirepass", "hunter2-secret")
    url = redis.url.replace("//", "//:hunter2-secret@")
    MadeRun(new_run(url, "books")).add(1, 2).end()
    console = start_console("--redis-url", url)
    before = visit(console.url())
    expect(before.get_by_role("link", name="books")).to_be_visible()

    redis.kill()
    during = visit(console.url("crawls/books/runs"), status=503)
    for page in (before, during):
        expect(page.get_by_role("alert")).to_contain_text("Redis cannot be reached")
        assert "hunter2" not in page.content()
        visit.check(page)
    expect(before.get_by_role("link", name="books")).to_be_visible()

    redis.start()
    expect(during.get_by_role("row", name="Run 1")).to_be_visible()
    for page in (before, during):
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_page_says_that_the_store_is_away_and_recovers(
    shared_redis, shared_s3, serve, start_console, visit
):
    async def front(request):
        if is_away:
            request.transport.abort()
        return await shared_s3.relayed(request)

    is_away, store = False, open_store(shared_s3.new_url(), shared_s3.variables)
    MadeRun(new_run(shared_redis.url), store, "books").add(1, 2).end()
    variables = shared_s3.variables | shared_s3.env | {"AWS_ENDPOINT_URL": serve(front).url("")}
    console = start_console("--store", store.url, env=variables)
    page = visit(console.url("crawls/books/"))
    page.get_by_text("Why is this not available?").click()
    expect(page.get_by_text("A store alone can only be read")).to_be_visible()

    is_away = True
    expect(page.get_by_role("alert")).to_contain_text(f"The store {store.url}")
    assert variables["AWS_SECRET_ACCESS_KEY"] not in page.content()
    is_away = False
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_text("A store alone can only be read")).to_be_visible()


def test_a_folder_that_is_gone_is_not_taken_for_an_empty_store(shared_redis, tmp_path):
    folder = tmp_path / "store"
    MadeRun(new_run(shared_redis.url), open_store(str(folder), create=True), "books").add(1).end()
    client = create_app(open_place(None, None, None, str(folder), print)).test_client()

    folder.rename(tmp_path / "unmounted")
    wait_until(lambda: f"The store {folder} is not a folder that exists" in client.get("/").text)
    (tmp_path / "unmounted").rename(folder)
    wait_until(lambda: ">books<" in client.get("/").text)
