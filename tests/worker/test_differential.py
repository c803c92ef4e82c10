"""A project gives the same items under plain `scrapy crawl` and on a fleet that loses a worker."""

import asyncio
import gzip
import json
import os
import shutil
from pathlib import Path
from uuid import uuid4

import pytest
from aiohttp import web

from kit import scrapys
from kit.sites import html

PROJECT = Path(__file__).with_name("shop_project")
HTTP = os.environ.get("CRAWLFLEET_HTTP", "scrapy")  # `FLEET_HTTP`, for the tests that name no client.
TITLES = {"gbk": "商品目录", "shift_jis": "商品カタログ"}


class Shop:
    """Each method serves the paths that begin with its name."""

    def __init__(self):
        self.sessions, self.on_request = {}, lambda request: None

    async def __call__(self, request):
        self.on_request(request)
        await asyncio.sleep(0.02)
        name, _, rest = request.path[1:].partition("/")
        user = self.sessions.get(request.cookies.get("session"))
        if name in ("home", "api", "product", "manual", "file") and not user:
            return web.Response(status=403)
        return await getattr(self, name.replace("-", "_").removesuffix(".txt"))(request, rest, user)

    async def robots(self, request, *_):
        return web.Response(
            text=f"User-agent: *\nDisallow: /private\nSitemap: {request.url.origin()}/sitemap"
        )

    async def form(self, *_):
        response = html("Log in", body=f'<input value="{(token := uuid4().hex)}">')
        response.set_cookie("csrf", token)
        return response

    async def login(self, request, *_):
        form = await request.post()
        if form["token"] != request.cookies.get("csrf"):
            return web.Response(status=403)
        self.sessions[session := uuid4().hex] = form["user"]
        response = web.Response(status=302, headers={"Location": "/home"})
        response.set_cookie("session", session)
        return response

    async def home(self, request, _, user):
        return web.json_response([user, request.cookies["currency"], request.headers["User-Agent"]])

    async def api(self, request, *_):
        first = 6 * (await request.json())["page"]
        return web.json_response(list(range(first, first + 6)))

    async def product(self, _, number, user):
        return web.json_response({"stock": int(number) % 5, "user": user})

    async def manual(self, *_):
        return html("Manual")

    async def file(self, _, number, __):
        return web.Response(body=number.encode() * 1000)

    async def text(self, _, charset, __):
        page = f'<meta charset="{charset}"><title>{TITLES[charset]}</title><a href="/moved/0?q=商品">'
        return web.Response(body=page.encode(charset), content_type="text/html")

    async def moved(self, _, hops, __):
        if hops == "0":
            return html("Arrived")
        return web.Response(status=301, headers={"Location": f"/moved/{int(hops) - 1}"})

    async def deep(self, _, level, __):
        return html("Deep", [f"/deep/{int(level) + 1}"])

    async def status(self, _, code, __):
        return web.Response(status=int(code))

    async def hang_up(self, request, *_):
        request.transport.close()
        return web.Response()

    async def tree(self, request, number, _):
        children = [f"/tree/{child}" for child in range(3 * int(number) + 1, min(3 * int(number) + 4, 90))]
        offsite = str(request.url.with_host("127.0.0.2"))
        return html(f"Page {number}", [*children, offsite, "/private", f"/status/404?{number}"])

    async def sitemap(self, request, part, _):
        def listing(root, tag, paths):
            entries = "".join(f"<{tag}><loc>{request.url.origin()}{path}</loc></{tag}>" for path in paths)
            return f"<{root}>{entries}</{root}>".encode()

        if not part:
            parts = ["/sitemap/pages.xml.gz", "/sitemap/texts.xml"]
            return web.Response(body=listing("sitemapindex", "sitemap", parts), content_type="text/xml")
        if part == "texts.xml":
            return web.Response(body=listing("urlset", "url", [f"/text/{charset}" for charset in TITLES]))
        return web.Response(body=gzip.compress(listing("urlset", "url", [f"/tree/{n}" for n in range(90)])))


@pytest.fixture
def same_items(serve, start_fleet, new_folder, cleanup):
    """Crawls both ways, and returns the items that both gave."""

    def crawl(spider, kill_at, workers=3, version="newest", reactor="asyncio", http=HTTP):
        if http == "fast" and (version, reactor) != ("newest", "asyncio"):
            pytest.skip("FLEET_HTTP=fast is refused here")
        site, env = serve(shop := Shop(), hosts=("127.0.0.1", "127.0.0.2")), scrapys.environment(version)
        folder, stores = shutil.copytree(PROJECT, new_folder()), (new_folder(), new_folder())
        settings = {"TWISTED_REACTOR": scrapys.REACTORS[reactor], "FILES_STORE": str(stores[0])}
        options = [f"-s{name}={value}" for name, value in settings.items()]
        plain = scrapys.scrapy_crawl(
            folder, spider, f"-asite={site.url('')}", "-oout.jsonl", *options, env=env
        )
        cleanup(plain.kill)
        assert plain.wait() == 0, (folder / "scrapy.log").read_text()
        expected = list(map(json.loads, (folder / "out.jsonl").read_text().splitlines()))

        choice = {"name": spider, "code": str(folder), "args": {"site": site.url("")}}
        settings |= {"FILES_STORE": str(stores[1]), "FLEET_HTTP": http}
        fleet = start_fleet(0, spider=choice, env=env, settings=settings)
        fleet.run.set_paused(True)
        processes = {str(worker.pid): worker for worker in (fleet.add_worker() for _ in range(workers))}

        def kill_the_first_to_ask(request):
            if request.path == kill_at and all(worker.poll() is None for worker in processes.values()):
                processes[request.headers["X-Process"]].kill()
                processes[request.headers["X-Process"]].wait()

        shop.on_request = kill_the_first_to_ask
        fleet.wait_for(workers=workers)
        fleet.run.set_paused(False)
        assert comparable(fleet.finish().items) == comparable(expected), fleet.log
        assert fleet.state.recovered and fleet.state.outcome.succeeded
        assert files_in(stores[1]) == files_in(stores[0])
        assert "/private" not in site.paths and {hit.host for hit in site.hits} == {"127.0.0.1"}
        return expected

    return crawl


def comparable(items):
    """A file that the killed worker had stored is "uptodate" the second time."""
    return sorted(json.dumps(item, sort_keys=True).replace("uptodate", "downloaded") for item in items)


def files_in(store):
    return {file.name: file.read_bytes() for file in store.glob("full/*")}


def values(items, field):
    return [item[field] for item in items if field in item]


@pytest.mark.parametrize(
    ("version", "reactor", "workers"),
    [
        ("newest", "asyncio", 3),
        ("newest", "epoll", 2),
        ("2.13", "asyncio", 2),
        pytest.param("2.13", "epoll", 2, marks=pytest.mark.slow),
        pytest.param("2.11", "asyncio", 2, marks=pytest.mark.slow),
        ("2.11", "epoll", 2),
    ],
)
def test_a_spider_with_all_the_usual_parts(same_items, version, reactor, workers):
    items = same_items("shop", "/product/9", workers, version, reactor)
    (home,) = (item for item in items if "seen" in item)
    assert home["seen"] == ["ann", "EUR", "the spider"]
    assert reactor in home["reactor"].lower() and version in ("newest", home["version"][:4])
    assert sorted(values(items, "price")) == list(range(100, 2400, 100))
    assert values(items, "seller") == ["ann"] * 24
    assert sum(map(len, values(items, "files"))) == 24
    assert set(TITLES.values()) < set(values(items, "title"))
    assert (max(values(items, "depth")), values(items, "title").count("Deep")) == (8, 7)
    assert (len(values(items, "error")), len(values(items, "before"))) == (3, 1)
    assert max(len(redirects or ()) for redirects in values(items, "redirects")) == 3


def test_a_spider_with_all_the_usual_parts_on_the_fast_client(same_items):
    items = same_items("shop", "/product/9", workers=2, http="fast")
    assert (len(values(items, "price")), len(values(items, "error"))) == (23, 3)


def test_a_crawl_spider(same_items):
    items = same_items("catalogue", "/tree/10")
    assert (values(items, "kind").count("round"), len(values(items, "kind"))) == (17, 89)
    assert len(values(items, "failed")) > 90


def test_a_sitemap_spider(same_items):
    items = same_items("map", "/tree/40")
    assert (len(values(items, "url")), set(values(items, "title"))) == (90, set(TITLES.values()))
