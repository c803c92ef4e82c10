"""Proxies, user agents, block pages and the browser."""

import gzip
import subprocess
import sys
from base64 import b64encode
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from aiohttp import web
from scrapy.settings import Settings

from crawlfleet_worker.downloadermiddlewares.proxies import ProxyMiddleware
from crawlfleet_worker.runtime.errors import FatalError
from kit import machine
from kit.redis_server import free_port
from kit.sites import html, tree

ROOT = Path(__file__).parents[3]
PASSWORD = "s3cret/pass"
SCRIPT = "<p></p><script>document.querySelector('p').textContent = ['by', 'script'].join(' ')</script>"
LOOPBACK_ONLY = {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"]}


@pytest.fixture
def start_program(cleanup):
    """For a Python program that prints a line once it serves."""

    def start(path, *arguments):
        command = [sys.executable, "-u", ROOT / path, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        cleanup(process.communicate)
        cleanup(process.kill)
        assert process.stdout.readline()
        return process

    return start


@pytest.fixture
def start_proxy(start_program):
    def start(site):
        port = free_port()
        proxy = start_program("tests/kit/proxy.py", port, site.port, PASSWORD)
        proxy.port, proxy.url = port, f"http://user:{quote(PASSWORD, safe='')}@127.0.0.1:{port}"
        return proxy

    return start


def test_three_proxies_of_which_one_dies_lose_nothing_and_leak_no_password(
    serve, start_fleet, start_proxy, start_redis
):
    pages = tree(300, seconds=0.05)

    async def handler(request):
        if request.path == "/start":
            raise web.HTTPFound("/0")
        return await pages(request)

    site = serve(handler)
    redis = start_redis("--appendonly", "yes", "--appendfsync", "always")  # Its file holds every write.
    proxies = [start_proxy(site) for _ in range(3)]
    fleet = start_fleet(
        redis_url=redis.url,
        continuous=True,
        env={"FLEET_SETTING_FLEET_PROXIES": f"{proxies[0].url},{proxies[1].url}\n{proxies[2].url}\n"},
        settings={"FLEET_USER_AGENTS": ["one (a, b)", "two"], "RETRY_ENABLED": False, "LOG_LEVEL": "DEBUG"},
    )
    fleet.run.push([site.url("/start").encode()])
    fleet.wait_for(items=150)
    proxies[0].kill()
    fleet.wait_until(lambda: fleet.state.idle)

    assert (fleet.urls, fleet.failures) == (sorted(site.url(f"/{page}") for page in range(300)), [])
    assert {hit.headers.get("Via") for hit in site.hits} == {str(proxy.port) for proxy in proxies}
    assert {hit.headers["User-Agent"] for hit in site.hits} == {"one (a, b)", "two"}
    assert f"Proxy http://127.0.0.1:{proxies[0].port} rests" in fleet.log

    fleet.workers[0].terminate()
    fleet.workers[0].wait()
    fleet.add_worker("late")
    fleet.run.push(site.url(f"/299?{again}").encode() for again in range(30))
    fleet.wait_for(items=330)
    assert "rests" not in (fleet.folder / "late.log").read_text()

    written = b"".join(file.read_bytes() for file in redis.folder.rglob("*.aof"))
    assert site.url("/299").encode() in written
    for secret in (b"s3cret", b64encode(f"user:{PASSWORD}".encode())):
        assert secret not in written + fleet.log.encode()


def test_a_proxy_that_refuses_its_password_is_named_and_never_bypassed(serve, start_fleet, start_proxy):
    site = serve(tree(1))
    wrong = start_proxy(site).url.replace("s3cret", "m1staken")
    fleet = start_fleet(startUrls=[site.url("/0")], settings={"FLEET_PROXIES": [wrong]}).finish()
    assert "refuses the credentials in FLEET_PROXIES" in fleet.state.outcome.message
    assert not site.hits and "m1staken" not in fleet.log


@pytest.mark.parametrize("url", ["socks5://u:s3cret@proxy:1", "http://u:1/s3cret@proxy", "proxy:1:u:s3cret"])
def test_a_bad_proxy_is_refused_by_its_place_in_the_list(url):
    with pytest.raises(FatalError, match="entry 2 of FLEET_PROXIES") as refusal:
        ProxyMiddleware(Settings({"FLEET_PROXIES": ["proxy:3128", url]}))
    assert "s3cret" not in str(refusal.value)


def test_a_block_page_is_never_data(serve, start_fleet):
    async def handler(request):
        if request.path in ("/robots.txt", "/status"):
            return web.Response(status=403)
        if request.path == "/pattern" or (request.path == "/once" and site.paths["/once"] == 1):
            body = gzip.compress(b"<title>Prove that you are human</title>")
            return web.Response(body=body, content_type="text/html", headers={"Content-Encoding": "gzip"})
        return html("data", ["/status", "/pattern", "/once"])

    site = serve(handler)
    settings = {
        "FLEET_BLOCK_STATUSES": [403],
        "FLEET_BLOCK_PATTERNS": ["you are (a )?human"],
        "FLEET_BACKOFF_SECONDS": 0.05,
        "FLEET_MAX_BACKOFF_SECONDS": 0.2,
    }
    fleet = start_fleet(startUrls=[site.url()], settings=settings).finish()
    assert [item["title"] for item in fleet.items] == ["data", "data"]
    assert {(failure.url, failure.reason, failure.attempts) for failure in fleet.failures} == {
        (site.url("/status"), "Blocked: HTTP 403", 3),
        (site.url("/pattern"), "Blocked: the page matches 'you are (a )?human'", 3),
    }


def test_the_captcha_example_reads_codes_with_tesseract(start_fleet, start_program):
    machine.tesseract()
    port = free_port()
    start_program("hack/demo_site.py", "--port", port)
    code, crawl = yaml.safe_load_all((ROOT / "examples/captcha.yaml").read_text())
    spec = crawl["spec"]
    fleet = start_fleet(
        code=code["data"],
        spider={"name": spec["spider"]["name"]},
        startUrls=[url.replace(":8000", f":{port}") for url in spec["startUrls"]],
        settings=spec["settings"],
        env={"OMP_THREAD_LIMIT": "1"},
    ).finish()
    assert [item["title"] for item in fleet.items] == [f"Guarded page {page}" for page in range(4)]
    assert [failure.reason.split(":")[0] for failure in fleet.failures] == ["Blocked"]


@pytest.mark.parametrize("render", [False, True])
def test_the_built_in_spider_extracts_by_its_rules_and_stays_in_scope(serve, start_fleet, tmp_path, render):
    (tmp_path / "local.html").write_text("<title>local</title>")

    async def handler(request):
        redirects = {"/out": outside, "/file": local, "/in": "/list"}
        if request.path in redirects:
            raise web.HTTPFound(redirects[request.path])
        if request.path == "/sitemap.xml":  # Chromium would wrap it in HTML.
            return web.Response(text=site.url("/listed"))
        if request.path == "/list":
            rows = '<li><b>one</b><i>a</i><i>b</i></li><li id="2"><b>two</b></li>'
            return html("list", body=rows + SCRIPT)
        return html("start", [*redirects, outside, local, site.url("/ftp").replace("http", "ftp"), "/denied"])

    site = serve(handler, hosts=("127.0.0.1", "127.0.0.2"))
    outside, local = site.url("/outside", "127.0.0.2"), (tmp_path / "local.html").as_uri()
    fields = {"name": {"css": "b::text"}, "tags": {"xpath": "i/text()", "all": True}, "id": {"xpath": "@id"}}
    rules = {
        "allowedDomains": ["127.0.0.1"],
        "follow": {"deny": ["denied"]},
        "sitemaps": True,
        "extract": [
            {"match": "/list$", "each": "li", "fields": fields},
            {"match": "/list$|outside|local", "fields": {"text": {"markdown": "p"}}},
        ],
        "render": render and bool(machine.chromium()),
    }
    settings = {"PLAYWRIGHT_LAUNCH_OPTIONS": LOOPBACK_ONLY, "RETRY_TIMES": 0}
    fleet = start_fleet(startUrls=[site.url()], rules=rules, settings=settings, env={"HOME": str(tmp_path)})
    fleet.run.push([local.encode()])
    url = site.url("/list")
    assert fleet.finish().items == [
        {"url": url, "name": "one", "tags": ["a", "b"], "id": None},
        {"url": url, "name": "two", "tags": [], "id": "2"},
        {"url": url, "text": "by script" if render else None},
    ]
    assert {hit.host for hit in site.hits} == {"127.0.0.1"}
    assert set(site.paths) - {"/favicon.ico", "/sitemap.xml"} == {
        "/",
        "/out",
        "/file",
        "/in",
        "/list",
        "/listed",
    }
    assert any("is not an http or https URL" in failure.reason for failure in fleet.failures)


def test_render_is_refused_without_chromium(start_fleet, tmp_path):
    fleet = start_fleet(rules={"render": True}, env={"PATH": str(tmp_path)})
    assert fleet.workers[0].wait(90) == 1
    assert (fleet.state.error.reason, "needs chromium" in fleet.state.error.message) == ("NoBrowser", True)


def test_a_spiders_own_browser_requests_pass_through_redis_and_a_proxy(serve, start_fleet, start_proxy):
    machine.chromium()
    tries = Counter()

    async def handler(request):
        tries[request.path] += 1
        if request.path == "/1" and tries["/1"] == 1:
            return web.Response(status=500, text="<button>Later</button>", content_type="text/html")
        return html("page", body="<button onclick=\"document.title = 'clicked'\">Go</button>")

    code = """
        import scrapy
        from scrapy_playwright.page import PageMethod

        class Test(scrapy.Spider):
            name = "test"

            def parse(self, response):
                for number in range(3):
                    meta = {
                        "playwright": True,
                        "playwright_include_page": True,
                        "playwright_page_methods": [PageMethod("click", "button")],
                    }
                    yield response.follow(f"/{number}", self.rendered, meta=meta)

            async def rendered(self, response):
                page = response.meta["playwright_page"]
                yield {"url": page.url, "title": await page.title()}
                if page.url.endswith("/2"):
                    yield response.follow("/3", self.rendered, meta=response.meta)  # With the open page.
                else:
                    await page.close()
    """
    site = serve(handler)
    settings = {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": LOOPBACK_ONLY,
        "FLEET_PROXIES": [start_proxy(site).url],
    }
    fleet = start_fleet(code=code, startUrls=[site.url()], settings=settings).finish()
    assert fleet.urls == [site.url(f"/{page}") for page in range(4)]
    assert {item["title"] for item in fleet.items} == {"clicked"}
    assert all("Via" in hit.headers for hit in site.hits)


def test_a_start_page_may_set_a_cookie_and_redirect_to_itself(serve, start_fleet):
    async def handler(request):
        if request.path == "/check":
            return web.Response(status=302, headers={"Location": "/", "Set-Cookie": "checked=1"})
        if request.path == "/" and not request.cookies:
            raise web.HTTPFound("/check")
        return html("page", ["/", "/next"])

    site = serve(handler)
    assert start_fleet(startUrls=[site.url()]).finish().urls == [site.url(), site.url("/next")]
