"""`response.follow` gives the request that Scrapy gives."""

import copy
import inspect
import pickle
from urllib.parse import urljoin

from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy import Request
from scrapy.http import HtmlResponse, TextResponse
from scrapy.link import Link
from scrapy.selector import Selector

from crawlfleet_worker.optimizations.follow import quick_follow
from crawlfleet_worker.optimizations.urls import quick_join
from kit.links import hrefs, whole

follow = quick_follow(TextResponse.follow)

ARGUMENTS = [
    {"callback": print},
    {"errback": print},
    {"meta": {"a": [1]}},
    {"meta": {}},
    {"cb_kwargs": {"a": 1}},
    {"priority": -3},
    {"dont_filter": True},
] * 2 + [
    {"callback": "parse"},
    {"errback": 0},
    {"meta": {"verbatim_url": True}},
    {"meta": [("verbatim_url", True)]},
    {"priority": "1"},
    {"method": "post"},
    {"headers": {"A": "b"}},
    {"body": "é"},
    {"cookies": {"a": "b"}},
    {"encoding": "gbk"},
    {"flags": ["f"]},
]
FORMS = [str] * 4 + [
    Link,
    lambda href: None,
    lambda href: Selector(text=f'<a href="{href}">').css("a")[0],
    lambda href: Selector(text=f'<a href="{href}">').css("::attr(href)")[0],
    lambda href: Selector(text="<p>").css("p")[0],
]


def outcome(function, *arguments, **keywords):
    try:
        request = function(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        return type(error), str(error)
    copies = request, pickle.loads(pickle.dumps(request)), copy.deepcopy(request), request.copy()
    return [(type(one), one.__getstate__()) for one in copies]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(
    whole,
    st.none() | hrefs,
    st.sampled_from(["utf-8", "cp1252", "gbk", "utf-16"]),
    st.lists(st.tuples(hrefs, st.sampled_from(FORMS)), min_size=1, max_size=3),
    st.lists(st.sampled_from(ARGUMENTS), max_size=2),
)
def test_the_request_is_scrapys_in_every_field(url, base, encoding, links, arguments):
    page = HtmlResponse(url, body="" if base is None else f'<base href="{base}">', encoding=encoding)
    keywords = {name: value for one in arguments for name, value in one.items()}
    for href, form in links:
        assert outcome(follow, page, form(href), **keywords) == outcome(page.follow, form(href), **keywords)


def test_each_argument_has_its_effect_on_a_link_that_needs_quoting():
    page, href = HtmlResponse("http://a.test/", encoding="utf-8"), "/a b?é"
    for keywords in ARGUMENTS:
        assert outcome(follow, page, href, **keywords) == outcome(page.follow, href, **keywords)


def test_a_new_plain_link_is_joined_without_being_parsed(monkeypatch):
    parsed = []
    join = quick_join(lambda base, url: parsed.append(url) or urljoin(base, url))
    monkeypatch.setattr("scrapy.http.response.text.urljoin", join)
    page = HtmlResponse("http://new.test/a")

    assert follow(page, "/b").url == follow(page, "/c/../b").url == "http://new.test/b"
    assert parsed == ["/c/../b"]


def test_the_parameters_are_scrapys():
    def parameters(function):
        found = inspect.signature(function, follow_wrapped=False).parameters.values()
        return [(one.name, one.kind, one.default) for one in found]

    assert parameters(follow) == parameters(TextResponse.follow)


def test_two_requests_for_one_link_share_nothing():
    page, given = HtmlResponse("http://a.test/"), {"a": 1}
    first, second = (follow(page, "/b", meta=given, cb_kwargs=given) for _ in range(2))
    first.meta["b"] = first.cb_kwargs["b"] = first.headers["B"] = "2"
    assert second.meta == second.cb_kwargs == given == {"a": 1}
    assert not second.headers


def test_a_subclass_and_a_later_patch_make_their_own_requests(monkeypatch):
    class Own(HtmlResponse):
        def urljoin(self, url):
            return "http://own.test/"

    assert follow(Own("http://a.test/"), "/b").url == "http://own.test/"
    assert follow(HtmlResponse("http://a.test/"), "/b").priority == 0

    real = Request.__init__
    monkeypatch.setattr(Request, "__init__", lambda self, **given: real(self, **given | {"priority": 7}))
    assert follow(HtmlResponse("http://a.test/"), "/b").priority == 7


def test_a_patched_way_to_the_links_url_is_taken(monkeypatch):
    page = HtmlResponse("http://a.test/folder/")
    assert follow(page, "/b").url == "http://a.test/b"
    for name, patch, expected in [
        ("response.text.get_base_url", lambda response: "http://base.test/", "http://base.test/b"),
        ("response.text.urljoin", lambda base, url: base + url[1:], "http://a.test/folder/b"),
        ("request.safe_url_string", lambda url, encoding: f"{url}?c", "http://a.test/b?c"),
    ]:
        with monkeypatch.context() as patching:
            patching.setattr(f"scrapy.http.{name}", patch)
            assert follow(page.copy(), "/b").url == expected
