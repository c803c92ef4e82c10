"""The built-in spider under `rules.sitemaps`."""

import asyncio
import gzip
from datetime import UTC, datetime

import pytest
from aiohttp import web

from crawlfleet_worker.spiders.sitemap_format import MAX_BYTES, BadSitemap, entries, latest_time
from kit.sites import html

XMLNS = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
HOSTS = [f"127.0.0.{number}" for number in range(1, 6)]
RULES = {"sitemaps": True}


def urlset(*urls, lastmods=None):
    dates = {url: f"<lastmod>{date}</lastmod>" for url, date in (lastmods or {}).items()}
    listed = "".join(f"<url><loc>\n {url} </loc>{dates.get(url, '')}</url>" for url in urls)
    return f'<?xml version="1.0"?><urlset {XMLNS}>{listed}</urlset>'.encode()


def index(*urls):
    listed = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex {XMLNS}>{listed}</sitemapindex>".encode()


def test_every_page_of_a_sites_sitemaps_is_fetched_once_and_each_fault_is_told(serve, start_fleet):
    async def handler(request):
        if request.path.startswith("/deep/"):
            return web.Response(body=index(f"/deep/{int(request.path[6:]) + 1}"))
        if request.path == "/index.xml":  # The start page's link reaches /linked.xml first.
            while not site.paths["/linked.xml"]:
                await asyncio.sleep(0.02)
        if request.path in files:
            return web.Response(body=files[request.path])
        if request.path == "/moved.xml":
            raise web.HTTPFound(outside)
        if request.path == "/gone.xml":
            return web.Response(status=404)
        return html(request.path, {"/": ["/linked.xml", "/a"], "/a": ["/too-deep"]}.get(request.path, []))

    site = serve(handler, hosts=HOSTS[:2])
    outside = site.url("/outside.xml", HOSTS[1])
    faulty = ["/cut.xml", "/cut.gz", "/bomb.gz", "/gone.xml", "/moved.xml", "/page.html"]
    files = {
        "/robots.txt": f"User-agent: *\nDisallow: /private\nSitemap: {site.url('/index.xml')}\n"
        f"sitemap: {outside}".encode(),
        "/index.xml": index("/index.xml", "/inner.gz", "/linked.xml", "/deep/0", "/empty.xml", *faulty),
        "/inner.gz": gzip.compress(index("/index.xml", "/pages.gz", "/list.txt")),
        "/pages.gz": gzip.compress(urlset("/", "/a", "/b#top", "/private", "/denied", outside, "http://[")),
        "/list.txt": f"{site.url('/b')}\r\n\r\n{site.url('/thé')}".encode(),
        "/linked.xml": urlset("/c"),
        "/empty.xml": urlset(),
        "/cut.xml": urlset("/d", "/lost").partition(b"<loc>\n /lost")[0],
        "/cut.gz": gzip.compress(urlset("/lost"))[:-20],
        "/bomb.gz": gzip.compress(urlset("/lost") + b" " * MAX_BYTES, 1),
    }
    rules = RULES | {"follow": {"deny": ["denied"]}}
    fleet = start_fleet(startUrls=[site.url()], rules=rules, settings={"DEPTH_LIMIT": 1}).finish()

    assert fleet.urls == [site.url(path) for path in ("/", "/a", "/b", "/c", "/d", "/th%C3%A9")]
    assert {path for path, count in site.paths.items() if count > 1} == {"/linked.xml"}
    assert {hit.host for hit in site.hits} == {HOSTS[0]} and "/sitemap.xml" not in site.paths
    causes = {
        site.url("/cut.xml"): "pages may be missing",
        site.url("/cut.gz"): "gzip is damaged",
        site.url("/bomb.gz"): "over 50 MB",
        site.url("/gone.xml"): "HTTP 404",
        site.url("/page.html"): "not a sitemap",
        site.url("/deep/3"): "nested over 5 deep",
        outside: "outside allowedDomains",
    }
    reasons = {failure.url: failure.reason for failure in fleet.failures}
    assert reasons.keys() == causes.keys() and all(causes[url] in reasons[url] for url in causes), reasons
    assert sorted(warning.partition(",")[0] for warning in fleet.warnings) == [
        f"The sitemap {site.url('/empty.xml')} lists no pages. The log names any others.",
        f"{site.url('/pages.gz')} names the page {outside}",
        f"{site.url('/robots.txt')} names the sitemap {outside}",
    ]


def test_a_sitemap_is_looked_for_in_its_usual_place_and_a_site_with_none_says_so(serve, start_fleet):
    usual, without, answers_all, given, forbids = HOSTS

    async def handler(request):
        host, path = request.url.host, request.path
        if (host, path) in ((usual, "/sitemap.xml"), (given, "/docs/map.xml")):
            return web.Response(body=urlset("/hidden"))
        if (host, path) == (forbids, "/robots.txt"):
            return web.Response(text="User-agent: *\nDisallow: /sitemap")
        return html(path) if "." not in path or host == answers_all else web.Response(status=404)

    site = serve(handler, hosts=HOSTS)
    homes = [site.url("/", host) for host in (usual, without, answers_all, forbids)]
    fleet = start_fleet(startUrls=[*homes, site.url("/docs/map.xml", given)], rules=RULES).finish()

    assert fleet.urls == sorted([*homes, site.url("/hidden", usual), site.url("/hidden", given)])
    assert not fleet.failures and ["has no sitemap" in warning for warning in fleet.warnings] == [True]
    for home, cause in zip(homes[1:], ("gave HTTP 404", "is something else", "could not be"), strict=True):
        told = "has no sitemap, so only links lead to its pages: its robots.txt names none, and /sitemap.xml"
        assert f"{home} {told} {cause}" in fleet.log


def test_an_incremental_run_fetches_what_lastmod_says_has_changed(serve, start_fleet):
    """The start page's links are skipped before the sitemap arrives, and two sitemaps list each page."""
    pages = ["/same", "/undated", "/changed", "/linked-same", "/linked-changed", "/moved"]
    lastmods = {page: "2020-01-01" for page in pages if page != "/undated"}

    async def handler(request):
        if request.path == "/robots.txt":
            return web.Response(text="Sitemap: /1.xml\nSitemap: /2.xml")
        if request.path.endswith(".xml"):
            while not site.paths["/after-the-links"]:
                await asyncio.sleep(0.02)
            return web.Response(body=urlset(*pages, lastmods=lastmods))
        if request.path == "/moved":
            raise web.HTTPFound("/target")
        if request.path == "/after-the-links":
            return web.Response(status=404)
        return html("Page", ["/linked-same", "/linked-changed", "/target", "/after-the-links"])

    site = serve(handler)
    spec = {"startUrls": [site.url()], "rules": RULES, "settings": {"FLEET_INCREMENTAL": True}}
    first = start_fleet(**spec).finish()
    assert len(first.urls) == 7

    site.hits.clear()
    pages += ["/new", "/"]
    now = datetime.now(UTC)
    lastmods |= dict.fromkeys(["/changed", "/moved"], now.isoformat())
    lastmods |= dict.fromkeys(["/linked-changed", "/new", "/"], now.date().isoformat())
    second = start_fleet(crawl=first.run.crawl, run=2, **spec).finish()

    assert second.urls == [site.url(path) for path in ("/", "/changed", "/linked-changed", "/new", "/target")]
    assert second.state.skipped == 3 and set(site.paths.values()) == {1}


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf\n " + urlset("http://a/?b&amp;c"),
        urlset("http://a/?b&amp;c").decode().encode("utf-16"),
        b'<urlset xmlns:i="i"><url><i:loc>x</i:loc><loc><![CDATA[http://a/?b&c]]></loc></url><url/></urlset>',
        b"<urlset><url><loc>http://a/?b&amp;c</loc><undeclared:image/></url></urlset>",
        b"<rss><channel><link>x</link><item><link>http://a/?b&amp;c</link></item></channel></rss>",
        b'<feed xmlns="a"><entry><link rel="edit" href="x"/><link href="http://a/?b&amp;c"/></entry></feed>',
    ],
)
def test_each_format_gives_its_url(text):
    assert [entry.url for entry in entries(text)] == ["http://a/?b&c"]


@pytest.mark.parametrize("text", [b"", b"<", b"\0\1", b"Not found", urlset("/a?b&c"), urlset("/a")[:-3]])
def test_what_is_not_a_whole_sitemap_is_refused(text):
    with pytest.raises(BadSitemap):
        list(entries(text))


def test_a_sitemap_cannot_read_a_file(tmp_path):
    (tmp_path / "secret").write_text("secret")
    doctype = f'<!DOCTYPE urlset [<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]>'

    assert [one.url for one in entries(f"{doctype}<urlset><url><loc>/&x;</loc></url></urlset>".encode())] == [
        "/"
    ]


@pytest.mark.parametrize(
    ("lastmod", "latest"),
    [
        ("2024-02-28T10:00:00+02:00", "2024-02-28T08:00Z"),
        (" 2024-02-28T10:00Z\n", "2024-02-28T10:00Z"),
        ("2024-02-28T10:00:00", "2024-02-28T22:00Z"),
        ("2024-02-28", "2024-02-29T12:00Z"),
        ("2024-02", "2024-03-01T12:00Z"),
        ("2024", "2025-01-01T12:00Z"),
        ("2024-13-01", None),
        ("9999-12-31", None),
        ("yesterday", None),
    ],
)
def test_lastmod_counts_as_the_latest_time_that_it_can_mean(lastmod, latest):
    assert latest_time(lastmod) == (latest and datetime.fromisoformat(latest).timestamp())


@pytest.mark.slow
def test_a_sitemap_of_the_largest_size_is_queued_whole(serve, start_fleet):
    body = urlset(*(f"/{number}" for number in range(50_000))).replace(b"</url>", b" " * 990 + b"</url>")
    assert 0.95 * MAX_BYTES < len(body) <= MAX_BYTES

    async def handler(request):
        if request.path[1:].isdigit():
            await asyncio.Event().wait()
        return web.Response(body=body if request.path == "/sitemap.xml" else b"")

    fleet = start_fleet(startUrls=[serve(handler).url("/sitemap.xml")], rules=RULES)
    fleet.wait_until(lambda: (state := fleet.state).queued + state.leased == 50_000)
    assert not fleet.failures
