"""One crawl that uses every kind of download and of credential, and what its archive then holds."""

import gzip
import json
import random
from base64 import b64encode
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from aiohttp import web

import crawlfleet
from crawlfleet_store.archive import bodies
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.store import open_store
from kit.archives import check_with_others
from kit.datasets import dataset_in, items_in
from kit.fleets import Fleet
from kit.redis_server import free_port
from kit.sites import Site, html

SECRETS = {
    "password": "s3cret p&ss/word",
    "session": "sess-4f9a1c77e0b3",
    "cookie": "own-cookie-77aa",
    "bearer": "tok-91d2e6aa5c08",
    "header_key": "hk-20c4e8d1",
    "url_key": "uk-66b0f3e2",
    "userinfo": "ui-5a7e19c3",
    "proxy": "px-03be77d4",
}
LARGE = random.Random(1).randbytes(1_200_000)

SPIDER = """
import json, scrapy
from scrapy.http import HtmlResponse, JsonRequest
from scrapy.utils.defer import maybe_deferred_to_future

class Maker:
    def process_request(self, request, spider=None):
        if request.url.endswith("/made"):
            return HtmlResponse(request.url, body="<p>grün</p>", encoding="utf-16-le")

class Test(scrapy.Spider):
    name = "test"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Maker: 500}}

    async def start(self):
        self.given = json.loads(self.given) if isinstance(self.given, str) else self.given
        first = await self.crawler.engine.download_async(scrapy.Request(f"{self.site}/at-start"))
        yield {"start": first.text}
        yield scrapy.Request("data:,", self.begin, cb_kwargs={"given": self.given})

    def begin(self, response, given):
        form = {"user": "ann", "password": given["password"]}
        yield scrapy.FormRequest(f"{self.site}/login", formdata=form, cb_kwargs={"given": given})

    def parse(self, response, given):
        yield {"account": response.css("title::text").get(), "file_urls": [f"{self.site}/file.pdf"]}
        data = {"user": "ann", "password": given["password"]}
        yield JsonRequest(f"{self.site}/token", data=data, callback=self.with_token)
        headers, cookies = {"X-Shop": given["header_key"]}, {"own": given["cookie"]}
        echo = f"/echo?api_key={given['url_key']}&page=2"
        yield response.follow(echo, self.page, headers=headers, cookies=cookies)
        yield scrapy.Request(f"{self.site}/basic".replace("://", f"://ann:{given['userinfo']}@"), self.page)
        proxy = self.site.replace("://", f"://ann:{given['proxy']}@")
        yield response.follow("/proxied", self.page, meta={"proxy": proxy})
        yield from response.follow_all(["/flaky", "/chunked", "/large", "/made"], self.page)
        meta = {"dont_retry": True, "dont_obey_robotstxt": True}
        yield scrapy.Request(self.closed_port, meta=meta, errback=self.failed)

    def with_token(self, response):
        token = response.json()["token"]
        yield response.follow(f"/api?t={token}", self.page, headers={"Authorization": f"Bearer {token}"})

    def page(self, response):
        yield {"size": len(response.body)}

    def failed(self, failure):
        yield {"error": failure.type.__name__}
"""


def make_site():
    tries = Counter()

    async def handler(request):
        tries[request.path] += 1
        match request.path:
            case "/login":
                assert (await request.post())["password"] == SECRETS["password"]
                cookie = f"sessionid={SECRETS['session']}; Path=/; HttpOnly"
                return web.Response(status=302, headers={"Location": "/account", "Set-Cookie": cookie})
            case "/account":
                page = html("Ann", body=f"<script>session = '{request.cookies['sessionid']}'</script>")
                page.enable_compression()
                return page
            case "/token":
                return web.json_response({"token": SECRETS["bearer"], "user": "ann"})
            case "/echo":
                return html("Echo", [f"/echo?api_key={request.query['api_key']}&page=3"])
            case "/flaky" if tries["/flaky"] == 1:
                return web.Response(status=503)
            case "/chunked":
                stream = web.StreamResponse(headers={"Content-Encoding": "gzip"})
                await stream.prepare(request)
                await stream.write_eof(gzip.compress(b"in chunks", mtime=0))
                return stream
            case "/large":
                return web.Response(body=LARGE)
        return web.Response(text=f"This is {request.path}")

    return handler


@pytest.fixture(scope="module")
def crawl(tmp_path_factory, shared_redis):
    folder = tmp_path_factory.mktemp("archive")
    with ExitStack() as stack:
        stack.callback((site := Site(make_site())).close)
        settings = {
            "FLEET_ARCHIVE": True,
            "ROBOTSTXT_OBEY": True,
            "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
            "FILES_STORE": str(folder / "files"),
        }
        arguments = {
            "site": site.url(""),
            "given": json.dumps(SECRETS),
            "closed_port": f"http://127.0.0.1:{free_port()}/",
        }
        fleet = Fleet(
            folder,
            shared_redis.url,
            code=SPIDER,
            settings=settings,
            store=str(folder / "store"),
            spider={"args": arguments},
            warns=True,
        )
        stack.callback(fleet.close)
        for _ in range(2):
            fleet.add_worker()
        fleet.finish()
    archive = Archive.open(open_store(str(folder / "store")), "test", 1)
    by_path = {"/" + one.url.split("/", 3)[3]: archive.read(one) for one in archive.captures()}
    return SimpleNamespace(site=site, fleet=fleet, archive=archive, by_path=by_path, store=folder / "store")


def test_every_download_is_archived_once_and_in_order(crawl):
    captures = [
        (one.method, one.url.split("/", 3)[3], one.status, one.tries) for one in crawl.archive.captures()
    ]

    assert (crawl.archive.manifest.seal.outcome, crawl.archive.shortfall) == ("Succeeded", None)
    plain = "at-start account file.pdf proxied chunked large made api?t=REDACTED"
    assert Counter(one for one in captures if one[1] != "robots.txt") == Counter(
        [
            *(("GET", path, 200, 0) for path in plain.split()),
            ("GET", "echo?api_key=REDACTED&page=2", 200, 0),
            ("GET", "basic", None, 0),  # Scrapy refuses a URL with a password, and quotes it.
            ("POST", "login", 302, 0),
            ("POST", "token", 200, 0),
            ("GET", "flaky", 503, 0),
            ("GET", "flaky", 200, 1),
            ("GET", "", None, 0),
        ]
    )
    assert [one.status for one in crawl.archive.with_url(crawl.site.url("/flaky"))] == [503, 200]
    robots = [one for one in crawl.archive.with_url(crawl.site.url("/robots.txt")) if one.status]
    assert len(robots) == sum(hit.path == "/robots.txt" for hit in crawl.site.hits) > 0
    assert crawl.fleet.run.client.llen(crawl.fleet.run.key("captures")) == 0


def test_a_response_is_kept_as_it_came(crawl):
    chunked, made = crawl.by_path["/chunked"], crawl.by_path["/made"]

    assert chunked.body == gzip.compress(b"in chunks", mtime=0)
    assert b"Transfer-Encoding" not in dict(chunked.headers)
    assert (crawl.by_path["/large"].body, chunked.ip_address) == (LARGE, "127.0.0.1")
    assert made.body.decode(made.encoding) == "<p>grün</p>"
    errors = [item["error"] for item in items_in(dataset_in(crawl.store)) if "error" in item]
    assert errors == [crawl.by_path["/"].error.kind.rpartition(".")[2]]


def test_no_credential_that_the_site_saw_is_in_the_archive(crawl):
    basic = {b64encode(f"ann:{SECRETS[name]}".encode()).decode() for name in ("userinfo", "proxy")}
    sent = " ".join(f"{hit.path} {hit.headers}" for hit in crawl.site.hits)
    on_the_wire = [SECRETS[name] for name in ("session", "cookie", "bearer", "header_key", "url_key")]
    assert all(secret in sent for secret in on_the_wire)
    assert any(one in sent for one in basic)

    kept = [gzip.decompress(file.read_bytes()) for file in crawl.store.rglob("*.warc.gz")]
    kept += [bodies.decoded(one.headers, one.body) for one in crawl.by_path.values()]
    kept += [repr(one).encode() for one in crawl.archive.captures()]
    assert [one for one in ("s3cret", *SECRETS.values(), *basic) if one.encode() in b"".join(kept)] == []

    login = crawl.by_path["/login"]
    assert login.request_body == b"user=ann&password=REDACTED"
    assert (b"Set-Cookie", b"sessionid=REDACTED; Path=/; HttpOnly") in login.headers
    assert json.loads(crawl.by_path["/token"].body) == {"token": "REDACTED", "user": "ann"}
    assert b"<title>Ann</title>" in crawl.by_path["/account"].body


def test_an_archive_with_no_store_is_refused(start_fleet):
    fleet = start_fleet(startUrls=["data:,"], settings={"FLEET_ARCHIVE": True})

    assert fleet.workers[0].wait() == 1
    assert "InvalidSettings: FLEET_ARCHIVE keeps responses in a store, and this crawl has none" in fleet.log


def test_other_programs_accept_the_runs_archive(crawl, tmp_path):
    files = [tmp_path / "a.warc.gz", tmp_path / "a.wacz"]
    with crawlfleet.connect(store=str(crawl.store)) as fleet:
        for file in files:
            fleet.crawl("test").run(1).save_archive(file)

    assert len(check_with_others(*files)["types"]) == 1 + 2 * crawl.archive.count
