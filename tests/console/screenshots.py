"""`make screenshots`: the console's pictures in docs/. Given a folder, it puts each view and style there.

The live run is a real crawl of a site on loopback. The other crawls are samples, written to a real store.
"""

import asyncio
import random
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from crawlfleet_frontier.state import Outcome
from crawlfleet_handover.sealing import seal_ended
from crawlfleet_store.store import open_store
from kit.console import Console, Visitor, launched_browser
from kit.fleets import Fleet
from kit.made_runs import MadeRun
from kit.members import new_run
from kit.redis_server import RedisServer
from kit.sites import Site, html
from testbed.providers import CHECKOUT

SAMPLES = {"books": 1000, "flats": 3400, "jobs": 2100, "news": 640, "recipes": 1250, "reviews": 4800}
BROKEN = "flats"
HOSTS = ("127.0.0.1", "127.0.0.2", "127.0.0.3")
WATCHED_SECONDS = 45
VIEWS = {
    "overview": "",
    "progress": "crawls/shop/",
    "failed": f"crawls/{BROKEN}/",
    "runs": f"crawls/{BROKEN}/runs",
    "new": "new?name=shop&urls=https://shop.example/&match=/product/&field0=name&selector0=h1::text",
    "missing": "crawls/shop/?run=9",
}
STYLES = {"light": {}, "dark": {"dark": True}, "narrow": {"width": 390}}


async def shop(request):
    if not request.path[1:].isdigit():
        return web.Response(status=404)
    number = int(request.path[1:])
    dice = random.Random(number)
    await asyncio.sleep(dice.uniform(0.1, 0.5))
    if number > 20 and (luck := dice.random()) < 0.03:
        return web.Response(status=404 if luck < 0.025 else 500)
    children = range(2 * number + 1, 2 * number + 3)
    links = [f"http://{HOSTS[child % 7 % 3]}:{request.url.port}/{child}" for child in children]
    return html(f"Shelf {number}", links, "<li>Teapot</li>" * dice.randint(1, 4))


def add_sample(redis, store, name, size):
    dice, run = random.Random(name), MadeRun(new_run(redis.url, name), store)
    for _ in range(dice.randint(11, 19)):
        run = run.add(*range(int(size * dice.uniform(0.8, 1)))).end().next()
    if name != BROKEN:
        run.add(*range(size)).end()
        return
    run.add(*range(212)).member.sync(seeded=True)
    run.run.stop("finished")
    run.member.membership.leave(Outcome(False, "TooFewItems", "The run stored 212 items, and needs 2,500."))
    seal_ended(run.run, run.dataset)


def main(stack, every_view_in=None):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    stack.callback((redis := RedisServer(folder / "redis")).kill)
    stack.callback((site := Site(shop, HOSTS)).close)
    store = open_store(str(folder / "store"), create=True)
    for name, size in SAMPLES.items():
        add_sample(redis, store, name, size)
    fleet = Fleet(
        folder / "shop",
        redis.url,
        crawl="shop",
        name="shop",
        store=store.url,
        startUrls=[site.url("/0")],
        rules={"allowedDomains": HOSTS, "extract": [{"each": "li", "fields": {"name": {"css": "::text"}}}]},
        settings={"DOWNLOAD_DELAY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 8, "RETRY_TIMES": 0},
    )
    stack.callback(fleet.close)
    stack.callback((console := Console("--redis-url", redis.url)).close)
    visit = Visitor(stack.enter_context(launched_browser()))
    fleet.add_worker()
    fleet.wait_for(pages=1)
    fleet.add_worker()
    live = visit(console.url(VIEWS["progress"]), dark=True, width=1200, height=885)
    live.wait_for_timeout(WATCHED_SECONDS * 1000)
    live.screenshot(path=CHECKOUT / "docs/console-progress.png")
    overview = visit(console.url(), width=1200, height=660)
    overview.locator(".bars rect").nth(12 * len(SAMPLES)).wait_for()
    overview.screenshot(path=CHECKOUT / "docs/console-overview.png")
    for view, path in VIEWS.items() if every_view_in else ():
        for style, options in STYLES.items():
            page = visit(console.url(path), status=404 if view == "missing" else 200, **options)
            page.screenshot(path=Path(every_view_in, f"{view}-{style}.png"), full_page=True)
            page.close()
    if every_view_in:
        live.get_by_role("button", name="Stop").click()
        live.screenshot(path=Path(every_view_in, "question.png"))
        redis.kill()
        overview.get_by_role("alert").wait_for()
        overview.screenshot(path=Path(every_view_in, "outage.png"))
    visit.finish()


if __name__ == "__main__":
    with ExitStack() as stack:
        main(stack, *sys.argv[1:])
