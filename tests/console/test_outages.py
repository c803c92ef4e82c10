"""What the pages show while an S3 store is away or slow, and that they recover by themselves."""

import asyncio
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect

from crawlfleet_store.store import open_store
from kit.made_runs import MadeRun
from kit.members import new_run
from kit.waiting import wait_until


@pytest.fixture
def s3(shared_s3, serve):
    """A store behind a relay. A request for which `holds` is true waits, and then fails if `is_away`."""

    async def relay(request):
        while state.holds(request):
            await asyncio.sleep(0.02)
        if state.is_away:
            request.transport.abort()
        return await shared_s3.relayed(request)

    state = SimpleNamespace(is_away=False, holds=lambda request: False)
    state.store = open_store(shared_s3.new_url(), shared_s3.variables)
    state.env = shared_s3.variables | shared_s3.env | {"AWS_ENDPOINT_URL": serve(relay).url("")}
    yield state
    state.holds = lambda request: False


def test_each_data_tab_says_that_the_store_is_away_and_recovers(s3, start_redis, start_console, visit):
    redis = start_redis()
    MadeRun(new_run(redis.url, "books"), s3.store).add(1).end().next().add(1, 2).end().next()
    console = start_console("--redis-url", redis.url, "--store", s3.store.url, env=s3.env)
    texts = {"problems": "No problems", "items": "2 of 2", "fields": "100%", "changes": "Unchanged"}
    texts |= {"archive": "has no archive", "logs": "No log records"}

    def get(tab):
        return requests.get(console.url(f"crawls/books/{tab}?run=2"))

    file = console.url("crawls/books/items/file?run=2&format=jsonl")
    wait_until(lambda: requests.get(file).text == '{"n": 1}\n{"n": 2}\n')

    s3.is_away = True
    for reply in map(get, texts):
        assert reply.status_code == 503 and f"The store {s3.store.url}" in reply.text
        assert 'data-refresh="2"' in reply.text
    download, log = visit(file, status=503), visit(console.url("crawls/books/logs"))
    expect(download.get_by_role("alert")).to_contain_text(f"The store {s3.store.url}")
    expect(log.locator("#content")).to_contain_text("last warnings and errors, because the store")

    s3.is_away = False
    expect(download.locator("#content")).to_contain_text("books-run-2.jsonl has 2 items")
    expect(download.get_by_role("alert")).to_have_count(0)
    expect(log.locator("#content")).not_to_contain_text("because the store")
    wait_until(lambda: all(text in get(tab).text for tab, text in texts.items()))


def test_an_outage_stays_on_the_page_while_the_next_try_waits(s3, start_redis, start_console):
    def answer():
        return requests.get(console.url("crawls/books/items"))

    MadeRun(new_run((redis := start_redis()).url, "books"), s3.store).add(7).hand_over()
    console = start_console("--redis-url", redis.url, "--store", s3.store.url, env=s3.env)
    s3.is_away = True
    wait_until(lambda: answer().status_code == 503)

    s3.holds = lambda request: True
    assert answer().status_code == 503

    s3.is_away, s3.holds = False, lambda request: False
    wait_until(lambda: "of 1" in answer().text)


def test_a_list_that_is_not_read_to_its_end_says_so(s3, start_console, shared_redis, visit):
    for number in range(51):
        MadeRun(new_run(shared_redis.url), s3.store, f"shop-{number:02}")
    s3.holds = lambda request: "shop-50" in request.raw_path

    page = visit(start_console("--store", s3.store.url, env=s3.env).url("?q=shop-5"))

    expect(page.locator("#partial")).to_contain_text("50 of 51 crawls read")
    expect(page.get_by_text("No crawl matches so far")).to_be_visible()
    visit.check(page)
    s3.holds = lambda request: False
    expect(page.get_by_role("rowheader")).to_have_text(["shop-50"])
    expect(page.get_by_role("main")).not_to_contain_text("so far")
    expect(page.locator("#partial")).to_have_count(0)
