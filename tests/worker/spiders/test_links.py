"""The built-in spider follows the links that Scrapy finds, with the speed-ups and without."""

import gc
import tracemalloc
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from w3lib.url import canonicalize_url

from crawlfleet_frontier import stats
from crawlfleet_worker.spiders.links import CachedLinks, Links
from crawlfleet_worker.spiders.rules import Follow
from crawlfleet_worker.spiders.scope import Scope
from kit.sites import html

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)

ORIGINS = ["http://a.test", "https://a.test", "https://w.a.test:8080", "http://b.test", "http://u:p@b.test"]
STARTS = [
    "",
    "",
    "/",
    "/",
    "//",
    "//a.test",
    "http://a.test",
    "https://b.test",
    "http://B.test",
    "http:",
    " ",
]
PIECES = [
    "a",
    "b.html",
    "/",
    "/c",
    "/d.PDF",
    "?a=1",
    "&amp;b=",
    ".",
    "..",
    "?",
    "#",
    "#f",
    ";p",
    "é",
    "%7e",
    "\n",
]

hrefs = st.builds(
    str.__add__, st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
)
places = st.tuples(
    st.builds(str.__add__, st.sampled_from(ORIGINS), st.sampled_from(["/", "/x", "/y?q=1", "/x/", "/x/y;p"])),
    st.sampled_from(["", "", '<base href="/z/">', '<base href="https://b.test/z">']),
    st.sampled_from(["utf-8", "utf-8", "cp1252", "gbk"]),
)
follows = st.sampled_from([{}, {}, {"allow": [r"html$"]}, {"deny": [r"\?a=", "#f"]}])


def page(url, head, encoding, links):
    anchors = "".join(f'<a href="{link}">x</a>' for link in links)
    body = f'<head>{head}</head><area href="/map?é"><area>{anchors}<a name="n"></a><link href="/style">'
    return HtmlResponse(url, body=body, encoding=encoding)


@seeded
@given(places, st.lists(hrefs, max_size=6), follows, st.sampled_from([Links, CachedLinks]))
def test_the_links_are_those_that_scrapy_finds_within_the_scope(place, links, follow, kind):
    response = page(*place, links)
    found = [link.url for link in LinkExtractor(unique=False, **follow).extract_links(response)]

    ours = kind(Follow(**follow), Scope(["a.test"], [])).of(response, response.selector)

    inside = [url for url in found if urlsplit(url).hostname in ("a.test", "w.a.test")]
    assert set(map(canonicalize_url, ours)) == set(map(canonicalize_url, inside))


@seeded
@given(st.lists(places, min_size=2, max_size=5), st.lists(hrefs, max_size=8), follows)
def test_what_one_page_left_in_the_cache_does_not_change_anothers_links(places, links, follow):
    scope = Scope([], ["http://w.a.test/"])  # So each page brings its own host into the scope.
    plain, cached = Links(Follow(**follow), scope), CachedLinks(Follow(**follow), scope)

    for place in places:
        response = page(*place, links)
        assert cached.of(response, response.selector) == plain.of(response, response.selector)


@pytest.mark.parametrize("start", ["/", "data:,"])
def test_large_links_are_not_kept(start):
    links = CachedLinks(Follow(), Scope(["a.test"], []))
    response = page(
        "http://a.test/", "", "utf-8", [f"{start}{number}/{'x' * 1000}" for number in range(1000)]
    )
    tracemalloc.start()
    links.of(response, response.selector)
    gc.collect()
    kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/spiders/links.py")])
    tracemalloc.stop()

    assert sum(trace.size for trace in kept.traces) < 500_000  # Of 1 MB. The libraries keep their last few.


@pytest.mark.parametrize(
    ("more", "pages", "repeats"),
    [({"DEPTH_LIMIT": 2}, 4, 10), pytest.param({"DEPTH_STATS_VERBOSE": True}, 6, 23, marks=pytest.mark.slow)],
)
def test_dropping_known_links_early_changes_no_item_or_count(serve, start_fleet, more, pages, repeats):
    async def handler(request):
        depth = len(request.path) - 1
        return html("page", ["/", "/?a=1&b=2", "/?b=2&a=1", "/" + "x" * min(depth + 1, 4), "/x#top"])

    def outcome(fleet):
        counts = stats.read(fleet.finish().run)
        return len(fleet.items), {name: counts[name] for name in counts if "depth" in name or "dupe" in name}

    start = [serve(handler).url()]
    quick, plain = (
        start_fleet(startUrls=start, settings=more | {"FLEET_SPEEDUPS": on}) for on in (True, False)
    )

    assert outcome(quick) == outcome(plain)
    assert outcome(quick)[0] == pages
    assert outcome(quick)[1]["dupefilter/filtered"] == repeats
