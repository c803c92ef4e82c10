"""Nightly runs under FLEET_REVALIDATE, on a site with a page for each way in which a 304 could mislead."""

import gzip
import random
from collections import Counter
from contextlib import ExitStack
from hashlib import sha1
from types import SimpleNamespace

import pytest
from aiohttp import web

import crawlfleet
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.store import open_store
from kit.archives import check_with_others
from kit.datasets import items_in
from kit.fleets import Fleet
from kit.sites import Site

OLD_DATE, NOW = "Mon, 01 Jan 2024 10:00:00 GMT", "Tue, 02 Jan 2024 10:00:00 GMT"
KEY = "key-7f3a90c2e1"
PADDING = random.Random(1).randbytes(4000).hex()

# By path: the headers of its 200, beside an ETag that never changes.
UNCHANGED = {
    "/plain": {},
    "/target": {},
    "/zipped": {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"},
    "/large": {},
    "/dated": {"ETag": "", "Last-Modified": OLD_DATE},
    "/flaky": {},
}
DOWNLOADED_AGAIN = {
    "/untagged": {"ETag": ""},
    "/same-second": {"ETag": "", "Last-Modified": NOW},
    "/by-agent": {"Vary": "Accept, User-Agent"},
    "/by-anything": {"Vary": "*"},
    "/no-store": {"Cache-Control": "private, no-store"},
    "/session": {"Set-Cookie": "visit=1; Path=/session"},
    "/has-secret": {},
    "/posted": {},
}
CHANGING = {"/changed": {}, "/by-date-alone": {"Last-Modified": OLD_DATE}}

SPIDER = """
import hashlib, scrapy

class Test(scrapy.Spider):
    name = "test"
    handle_httpstatus_list = [304]

    async def start(self):
        for path in self.paths.split():
            yield scrapy.Request(self.site + path, method="POST" if path == "/posted" else "GET")
        for language in ("de", "fr"):
            yield scrapy.Request(f"{self.site}/language", headers={"X-Language": language}, dont_filter=True)
        yield scrapy.Request(f"{self.site}/own", headers={"If-None-Match": '"1"'})

    def parse(self, response):
        yield {
            "url": response.url,
            "status": response.status,
            "class": type(response).__name__,
            "start": response.body and response.text[:40] or "",
            "digest": hashlib.sha1(response.body).hexdigest(),
            "headers": [response.headers.get(name, b"").decode() for name in ("Content-Type", "X-Night")],
        }
"""


class Shop:
    """It answers 304 to whatever names the page's validators, and notes each answer."""

    def __init__(self):
        self.night, self.answers = 1, []

    async def __call__(self, request):
        response = self._answer(request, request.path)
        self.answers.append((request.path, response.status))
        return response

    def _answer(self, request, path):
        if path == "/moved":
            return web.Response(status=301, headers={"Location": "/target", "ETag": '"moved"'})
        if path == "/flaky" and (path, 503) not in self.answers:
            return web.Response(status=503)
        version = self.night if path in CHANGING else 1
        given = {"ETag": f'"{version}"'} | (UNCHANGED | DOWNLOADED_AGAIN | CHANGING).get(path, {})
        headers = {name: value for name, value in given.items() if value}
        always = {"X-Night": str(self.night), "Date": NOW}
        by_date = "ETag" not in headers or path == "/by-date-alone"
        asked = request.headers.get("If-Modified-Since" if by_date else "If-None-Match")
        if asked and asked == headers.get("Last-Modified" if by_date else "ETag"):
            tag = {"ETag": f"W/{headers['ETag']}"} if "ETag" in headers else {}
            return web.Response(status=304, headers=always | tag | {"Content-Type": "text/plain"})
        text = f"é {version} {request.headers.get('X-Language')} {PADDING}"
        text += KEY if path == "/has-secret" else ""
        body = text.encode("latin-1") + (random.Random(2).randbytes(300_000) if path == "/large" else b"")
        headers["Content-Type"] = "text/html; charset=latin-1"
        return web.Response(body=gzip.compress(body) if path == "/zipped" else body, headers=headers | always)


def in_order(items):
    return sorted(items, key=lambda item: (item["url"], item.get("start")))


@pytest.fixture(scope="module")
def nights(tmp_path_factory, shared_redis):
    """Night 1 is whole, 2 revalidates it, and 3 does so once 1 is deleted and one of its files is damaged."""
    folder, shop = tmp_path_factory.mktemp("nights"), Shop()
    store = open_store(str(folder / "store"), create=True)
    paths = {*UNCHANGED, *DOWNLOADED_AGAIN, *CHANGING, "/moved"} - {"/target"}

    def night(number, **settings):
        shop.night, shop.answers = number, []
        settings = {"FLEET_REVALIDATE": True, "USER_AGENT": f"night {number}", "API_KEY": KEY} | settings
        spider = {"args": {"site": site.url(""), "paths": " ".join(paths)}}
        spec = {"code": SPIDER, "spider": spider, "store": str(folder / "store"), "run": number}
        fleet = Fleet(folder / str(number), shared_redis.url, settings=settings, **spec)
        stack.callback(fleet.close)
        fleet.add_worker()
        fleet.finish()
        dataset = store.dataset("test", number)
        return SimpleNamespace(
            items=in_order(items_in(dataset)),
            seal=dataset.manifest().seal,
            answers=Counter(shop.answers),
            warnings=fleet.warnings,
        )

    with ExitStack() as stack:
        stack.callback((site := Site(shop)).close)
        first, second = night(1), night(2)
        store.delete("test", 1)
        archive = Archive.open(store, "test", 2)
        second.exchanges = [archive.read(capture) for capture in archive.captures()]
        second.records = list(archive.records())
        with crawlfleet.connect(store=str(folder / "store")) as fleet:
            (run := fleet.crawl("test").run(2)).save_archive(folder / "2.warc.gz")
            run.save_archive(folder / "2.wacz")
            second.response = run.response(site.url("/zipped"))
        (large,) = (folder / "store/test/1/responses").glob("*.warc.gz")
        large.write_bytes(large.read_bytes()[:-1])
        yield SimpleNamespace(
            first=first, second=second, third=night(3), store=store, large=large, folder=folder
        )


def expected_items(nights, number):
    def on_that_night(item):
        is_changing = item["url"].endswith(tuple(CHANGING))
        text = f"é {number} None {PADDING}"
        changed = {"start": text[:40], "digest": sha1(text.encode("latin-1")).hexdigest()}
        return item | {"headers": [item["headers"][0], str(number)]} | (changed if is_changing else {})

    return list(map(on_that_night, nights.first.items))


def test_each_night_gives_the_items_that_downloading_everything_would(nights):
    assert len(nights.first.items) == len(UNCHANGED | DOWNLOADED_AGAIN | CHANGING) + 3
    assert nights.second.items == expected_items(nights, 2)
    assert nights.third.items == expected_items(nights, 3)
    assert not nights.first.warnings and not nights.second.warnings


def test_only_a_page_whose_archived_copy_is_surely_right_is_left_undownloaded(nights):
    assert nights.second.answers == Counter(
        [(path, 304) for path in (*UNCHANGED, "/language", "/language", "/own", "/by-date-alone")]
        + [(path, 200) for path in (*DOWNLOADED_AGAIN, *CHANGING)]
        + [("/moved", 301), ("/flaky", 503)]
    )
    stats = nights.second.seal.stats
    assert (stats["revalidate/not_modified"], stats["revalidate/modified"]) == (len(UNCHANGED) + 2, 2)
    assert stats["revalidate/saved_bytes"] > 300_000


def test_a_spiders_own_condition_gets_its_304(nights):
    assert [item["url"][-4:] for item in nights.third.items if item["status"] == 304] == ["/own"]


def test_the_archive_has_revisits_that_read_whole_after_the_first_run_is_deleted(nights):
    (plain,) = (one for one in nights.second.exchanges if one.url.endswith("/plain"))
    assert (plain.status, plain.body) == (200, f"é 1 None {PADDING}".encode("latin-1"))
    assert (b"X-Night", b"2") in plain.headers and (b"If-None-Match", b'"1"') in plain.request_headers

    original, revisit = (data for one, data in nights.second.records if one.url.endswith("/plain"))
    assert PADDING.encode() in gzip.decompress(original)
    assert b"WARC-Type: revisit" in (text := gzip.decompress(revisit)) and PADDING.encode() not in text
    assert b"/revisit/server-not-modified" in text and f"Refers-To: <{plain.refers_to.id}>".encode() in text


def test_a_saved_archive_has_each_revisits_original_and_passes_other_programs_checks(nights):
    types = Counter(check_with_others(nights.folder / "2.warc.gz", nights.folder / "2.wacz")["types"])

    assert types["revisit"] == len(UNCHANGED) + 2 and types["response"] == len(nights.second.exchanges)
    response = nights.second.response
    assert (response.status, response.body) == (200, f"é 1 None {PADDING}".encode("latin-1"))


def test_a_damaged_record_is_named_and_its_page_alone_is_downloaded_again(nights):
    assert nights.third.answers - nights.second.answers == {("/large", 200): 1}
    assert [nights.large.name in warning for warning in nights.third.warnings] == [True]
    archive = Archive.open(nights.store, "test", 3)
    assert {one.refers_to.run for one in archive.captures() if one.refers_to} == {1}
    assert len(list(archive.records())) > archive.count


def test_revalidation_is_refused_without_a_store(start_fleet):
    fleet = start_fleet(settings={"FLEET_REVALIDATE": True})

    assert fleet.workers[0].wait(90) == 1
    assert "FLEET_REVALIDATE keeps responses in a store" in fleet.state.error.message
