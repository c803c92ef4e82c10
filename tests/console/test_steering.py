"""Watching a run, and acting on it."""

import asyncio
import json
import re

import pytest
import requests
from aiohttp import web
from playwright.sync_api import expect

from crawlfleet_console.text import harmless, is_web_address, shortened
from kit.console import MARKUP
from kit.made_runs import MadeRun
from kit.members import new_run
from kit.sites import html

SPIDER = f"""
    import scrapy

    class Chain(scrapy.Spider):
        name = "test"

        def parse(self, response):
            if response.url.endswith("/0"):
                self.logger.warning({MARKUP!r} + " by http://proxy:hunter2-secret@127.0.0.1")
            yield {{"url": response.url}}
            yield {{"again": response.url}}
            yield from response.follow_all(css="a")
"""


def figure(page, label):
    return page.locator(".stat", has=page.get_by_role("term").get_by_text(label, exact=True)).locator("b")


def test_a_run_is_watched_paused_fed_retried_and_stopped(fleet, serve, start_fleet, visit):
    async def endless(request):
        if request.path == "/flaky" and is_broken:
            return web.Response(status=500)
        if not request.path[1:].isdigit():
            return html(request.path)
        await asyncio.sleep(0.2)
        return html("Day", [f"/{int(request.path[1:]) + 1}", "/flaky"])

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    is_broken, site = True, serve(endless)
    crawl = start_fleet(
        redis_url=fleet.redis.url,
        crawl="calendar",
        name="calendar",
        store=str(fleet.store),
        code=SPIDER,
        startUrls=[site.url("/0")],
        settings={"RETRY_TIMES": 0},
    )
    crawl.wait_for(pages=3, failures=1)
    page = visit(fleet.url("crawls/calendar/"))
    toasts, dialog = page.locator("#toasts"), page.get_by_role("dialog")

    chart = page.get_by_role("group", name="Pages and items a second")
    expect(chart.locator("canvas")).to_be_visible()
    expect(page.locator(".stat", has_text="Pages")).to_contain_text(re.compile(r"[1-9]\S* a second"))
    expect(figure(page, "Workers")).to_have_text("1")
    expect(page.get_by_role("row", name=re.compile("^500 "))).to_contain_text(re.compile(r"500\s+1\s*$"))
    expect(page.get_by_role("table", name="Busiest hosts")).to_contain_text("127.0.0.1")
    expect(page.get_by_role("table", name="Redis's memory")).to_contain_text("Seen set")
    expect(page.get_by_role("main")).to_contain_text(f"{MARKUP} by http://proxy:***@127.0.0.1")
    assert "hunter2" not in page.content()
    pages, items = (one["values"] for one in json.loads(chart.get_attribute("data-chart"))["series"])
    assert items == pytest.approx([2 * rate for rate in pages], abs=0.02)

    press("Pause")
    expect(page.get_by_text("The run is paused.")).to_be_visible()
    crawl.wait_until(lambda: crawl.state.paused and not crawl.state.leased)
    expect(figure(page, "Items")).to_have_text(f"{crawl.state.items:,}")
    expect(figure(page, "Queued")).to_have_text(str(crawl.state.queued))

    press("Push URLs")
    dialog.get_by_role("textbox").fill(f"{site.url('/pushed')}\njavascript:alert(1)")
    press("Push")
    expect(dialog).to_contain_text('"javascript:alert(1)" is not one http or https URL. Nothing was added.')
    visit.check(page)
    dialog.get_by_role("textbox").fill(f"{site.url('/pushed')}\n\n{site.url('/pushed')}")
    press("Push")
    expect(toasts).to_have_text("Added 1 URL to calendar")

    is_broken = False
    press("Retry failures")
    expect(toasts).to_contain_text("Queued 1 failure again")
    press("Resume")
    crawl.wait_until(lambda: site.paths["/pushed"] and site.paths["/flaky"] == 2)

    press("Stop")
    expect(dialog).to_contain_text("Stop run 1 of calendar?")
    page.keyboard.press("Enter")  # Cancel has the focus.
    expect(dialog).to_have_count(0)
    crawl.wait_for(pages=crawl.state.pages + 3)
    assert not crawl.state.cancelled
    press("Stop")
    dialog.get_by_role("button", name="Stop").click()
    crawl.finish()
    expect(page.locator("#phase")).to_have_text("Succeeded" if crawl.state.outcome.succeeded else "Failed")
    expect(figure(page, "Items")).to_have_text(f"{crawl.state.items:,}")
    expect(figure(page, "Failures")).to_have_text("0")
    expect(page.get_by_role("button", name="Rerun")).to_be_disabled()
    expect(page.locator("#actions")).to_contain_text("Without Kubernetes, start the workers again")


def test_a_stop_that_was_meant_for_an_earlier_run_stops_nothing(fleet):
    latest = MadeRun(new_run(fleet.redis.url, "moved-on")).add(1).end().next()
    reply = requests.post(fleet.url("crawls/moved-on/stop?run=1"))

    assert reply.status_code == 409 and "Run 1 is no longer the latest" in reply.text
    assert requests.get(fleet.url("crawls/moved-on/stop")).status_code == 405
    assert not latest.run.snapshot().state.cancelled
    assert requests.post(fleet.url("crawls/moved-on/stop?run=2"), {"force": "1"}).ok
    assert latest.run.snapshot().state.forced


def test_text_shows_as_it_reads_and_keeps_no_password():
    assert harmless("redis://:p@ss@host \u202egpj.exe \ud800") == r"redis://:***@host \u202egpj.exe \ud800"
    assert shortened("http://me:hunter2@host/page", 14) == "http://me:***@…"
    assert harmless(plain := '{"url":"http://host:80","to":"a@b"} http://host:80/@me') == plain
    assert is_web_address("https://shop.example/a?b=c")
    assert not any(
        map(is_web_address, ["javascript:alert(1)", " http://a", "data:,http://a", "http://a:b@c", 1])
    )
