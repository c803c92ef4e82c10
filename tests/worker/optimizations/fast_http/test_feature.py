"""FLEET_HTTP=fast in a worker: what it refuses, and the features that stand around a download handler."""

import json

import pycurl
import pytest
from aiohttp import web
from scrapy import Request
from scrapy.settings import Settings
from scrapy.utils.httpobj import urlparse_cached

from crawlfleet_worker.optimizations.fast_http.feature import FastHttp
from crawlfleet_worker.optimizations.fast_http.handler import FastDownloadHandler
from crawlfleet_worker.optimizations.fast_http.outgoing import prepare
from crawlfleet_worker.runtime.errors import FatalError
from kit import certificates, machine, scrapys
from kit.commands import crawlfleet_in
from kit.fleets import write_files
from kit.raw_sites import Http2Site
from kit.sites import html, tree

FAST = {"FLEET_HTTP": "fast"}
SPIDER = """
    import scrapy

    class Test(scrapy.Spider):
        name = "test"

        def parse(self, response):
            yield {"url": response.url, "protocol": response.protocol}
            yield from response.follow_all(css="a")
"""


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FLEET_HTTP", "quick"),
        ("TWISTED_REACTOR", "twisted.internet.epollreactor.EPollReactor"),
        ("DOWNLOADER_CLIENTCONTEXTFACTORY", "shop.tls.Factory"),
        ("DOWNLOADER_CLIENT_TLS_METHOD", "TLSv1.2"),
        ("DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING", True),
        ("DOWNLOAD_HANDLERS", {"https": "scrapy_impersonate.ImpersonateDownloadHandler"}),
    ],
)
def test_a_setting_that_it_cannot_keep_is_refused_by_name(name, value):
    with pytest.raises(FatalError, match=name):
        FastHttp.update_settings(Settings(FAST | {name: value}))


def test_a_misspelt_client_is_answered_with_the_choices():
    with pytest.raises(FatalError, match="FLEET_HTTP is 'Fast', but it must be one of: fast, scrapy"):
        FastHttp.update_settings(Settings({"FLEET_HTTP": "Fast"}))


def test_other_schemes_and_a_scheme_that_is_turned_off_stay_as_they_are():
    settings = Settings(FAST | {"DOWNLOAD_HANDLERS": {"http": None, "gopher": "shop.Gopher"}}, "cmdline")
    FastHttp.update_settings(settings)
    assert settings.getdict("DOWNLOAD_HANDLERS") == {
        "http": None,
        "https": FastDownloadHandler,
        "gopher": "shop.Gopher",
    }


@pytest.mark.slow
def test_an_older_scrapy_is_refused(start_fleet):
    fleet = start_fleet(code=SPIDER, settings=FAST, env=scrapys.environment("2.13"))
    assert fleet.workers[0].wait() == 1
    assert "FLEET_HTTP=fast does not work with Scrapy 2.13" in fleet.log


def test_a_fleet_crawls_over_http2(start_fleet, tmp_path, cleanup):
    def answer(peer, stream):
        peer.send_headers(stream, [(":status", "200"), ("content-type", "text/html")])
        peer.send_data(stream, b"".join(b'<a href="/%d">' % n for n in range(20)), end_stream=True)

    cleanup((site := Http2Site(answer, certificates.issue(tmp_path / "tls"))).close)
    fleet = start_fleet(code=SPIDER, startUrls=[site.url()], settings=FAST).finish()
    assert [item["protocol"] for item in fleet.items] == ["h2"] * 21


@pytest.mark.slow
def test_a_fleet_keeps_to_a_hosts_download_slots(serve, start_fleet):
    site = serve(tree(40, branches=10, seconds=0.02))
    settings = FAST | {"CONCURRENT_REQUESTS_PER_DOMAIN": 2}
    fleet = start_fleet(2, code=SPIDER, startUrls=[site.url("/0")], settings=settings).finish()
    assert (len(fleet.items), max(hit.at_once for hit in site.hits)) == (40, 2)


@pytest.mark.slow
def test_a_project_is_verified_archived_revalidated_and_replayed(serve, tmp_path):
    async def handler(request):
        if request.headers.get("If-None-Match") == '"1"':
            return web.Response(status=304)
        (page := html("Page", ["/a", "/b"])).etag = "1"
        return page

    def crawlfleet(*arguments):
        done = crawlfleet_in(tmp_path, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr

    site = serve(handler)
    files = {
        "scrapy.cfg": "[settings]\ndefault = settings",
        "settings.py": "SPIDER_MODULES = ['spider']\nFLEET_HTTP = 'fast'\nFLEET_REVALIDATE = True",
        "spider.py": SPIDER.replace('name = "test"', f'name, start_urls = "test", ["{site.url()}"]'),
    }
    write_files(tmp_path, files)
    crawlfleet("verify", "test")
    site.hits.clear()
    for number in (1, 2):
        crawlfleet("run", "test", "-w", 1, "--store", "store", "-o", f"{number}.jsonl")
    crawlfleet("replay", "test", "--store", "store", "-o", "3.jsonl")

    first, *others = (sorted((tmp_path / f"{n}.jsonl").read_text().splitlines()) for n in (1, 2, 3))
    assert [json.loads(line)["url"] for line in first] == [site.url(path) for path in ("/", "/a", "/b")]
    assert others == [first, first]
    assert ["If-None-Match" in hit.headers for hit in site.hits] == [False] * 3 + [True] * 3


@pytest.mark.slow
def test_scrapy_playwright_leaves_plain_requests_to_the_fast_client(serve, start_fleet, tmp_path, cleanup):
    machine.chromium()

    async def scripted(request):
        return html("Plain", body="<script>document.title = 'Rendered'</script>")

    def answer(peer, stream):
        peer.send_headers(stream, [(":status", "200")], end_stream=True)

    cleanup((secure := Http2Site(answer, certificates.issue(tmp_path / "tls"))).close)
    code = f"""
        import scrapy

        class Test(scrapy.Spider):
            name = "test"

            def parse(self, response):
                yield scrapy.Request("{serve(scripted).url()}", self.rendered, meta={{"playwright": True}})
                yield {{"value": response.protocol}}

            def rendered(self, response):
                yield {{"value": response.css("title::text").get()}}
    """
    handler = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
    settings = FAST | {
        "DOWNLOAD_HANDLERS": {"http": handler, "https": handler},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"]},
    }
    fleet = start_fleet(code=code, startUrls=[secure.url()], settings=settings).finish()
    assert sorted(item["value"] for item in fleet.items) == ["Rendered", "h2"]


def test_a_url_that_a_middleware_changes_in_place_is_the_one_asked_for():
    request = Request("http://shop.test/a")
    urlparse_cached(request)  # As Scrapy's middlewares do.
    request._set_url("https://mirror.test/a?token=1")
    options = prepare(request).options
    assert (options[pycurl.URL], options[pycurl.REQUEST_TARGET]) == ("https://mirror.test", "/a?token=1")
