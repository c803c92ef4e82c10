"""A query gives the selectors that parsel gives."""

import parsel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from parsel.selector import _get_xpath_evaluator
from scrapy.http import HtmlResponse, XmlResponse
from scrapy.selector import Selector

from crawlfleet_worker.optimizations import attribute_queries
from crawlfleet_worker.optimizations.patching import is_untouched
from crawlfleet_worker.optimizations.selectors import quick_get, quick_xpath

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

tags = ['<div class="a">', '<div class="b\ta" id="x">', '<p class="ab" id="x">', '<b id="y" data-k="a">']
others = ["<i>", "</div>", "</p>", "</b>", "one", "é", "<!--c-->", "</html>", '<html class="a" id="x">']
documents = st.lists(st.sampled_from(tags * 2 + others), min_size=3, max_size=14).map("".join)
BY_ATTRIBUTE = [
    *map(parsel.css2xpath, [".a", "#x", ".a::text", ".a ::text", "#x > *", ".a .a::attr(id)", "#y, .b"]),
    '//*[@id="x"]',
    ".//*[@data-k='a']/..",
    ".//*[@id='x']",
    "//*[contains(@class,'a')]/text()[1]",
    "//*[@class='a']//text() | //b",
    "//*[@id='x']/@class = 'ab'",
    "//*[@id='x']/following::*[last()]",
    "//*[@id='x']/*[unknown()]",
]
OTHERS = [
    "//*[@id='x'][2]",
    "//*[@id='']",
    "//*[contains(@class, '')]",
    "//*[@id='x']/*[@id=$name]",
    "//*[@id='x']/[",
    "//text()",
    "//comment()",
    "count(//p)",
    "boolean(//p)",
    "string(.)",
    "namespace::*",
    "//*[re:test(@id, 'x')]",
    "set:difference(//*, //p)",
    "//*[has-class('a')]",
    "//own:p",
    ".",
]


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except (ValueError, etree.XPathError) as error:
        return type(error), str(error)


def fields(results):
    if isinstance(results, tuple):
        return results
    names = [name for cls in Selector.__mro__ for name in getattr(cls, "__slots__", ()) if "__" not in name]
    return type(results), [(type(one), [getattr(one, name, "unset") for name in names]) for one in results]


@quick
@given(documents, st.sampled_from([HtmlResponse, XmlResponse]), st.booleans())
def test_the_results_of_a_query_are_parsels_in_every_field(text, cls, has_namespace):
    xpath, get = quick_xpath(parsel.Selector.xpath), quick_get(parsel.Selector.get)
    page = cls("http://a.test/", body=text, encoding="utf-8").selector
    if has_namespace:
        page.register_namespace("own", "http://a.test/own")
    for parent in [page, *page.xpath("(//*)[last()] | (//text())[1] | (//comment())[1]")]:
        for query in OTHERS:
            expected = outcome(parent.xpath, query, name="y")
            assert fields(outcome(xpath, parent, query, name="y")) == fields(expected)
            assert isinstance(expected, tuple) or list(map(get, expected)) == expected.getall()


def test_a_namespace_that_one_result_gets_is_its_own():
    page = Selector(text="<p>1</p><p>2</p>")
    first, second = quick_xpath(parsel.Selector.xpath)(page, "//p")
    first.register_namespace("own", "http://a.test/own")
    assert "own" not in second.namespaces | page.namespaces


def test_a_subclass_and_a_later_patch_make_their_own_results(monkeypatch):
    class Own(Selector):
        pass

    xpath, made, real = quick_xpath(parsel.Selector.xpath), [], Selector.__init__
    assert type(xpath(Own(text="<p>"), "//p")[0]) is Own
    assert is_untouched(Selector)

    page = Selector(text="<p>")
    monkeypatch.setattr(Selector, "__init__", lambda self, **given: made.append(real(self, **given)))
    xpath(page, "//p")
    assert made
    assert not is_untouched(Selector)


@quick
@given(st.sampled_from(["", '<html id="x">']), documents, st.sampled_from([1, 1, 1, 120]))
def test_a_query_by_attribute_finds_the_same_nodes_in_the_same_order(start, text, times):
    compile_quickly = attribute_queries.by_attribute(_get_xpath_evaluator)
    root = Selector(text=start + text + '<b class="a" id="x">t</b><b class="a">u</b>' * (times - 1)).root

    def run(compile_query, query, node):
        return outcome(lambda: compile_query(query, Selector._default_namespaces, False)(node))

    for node in [root, *root.xpath("(//*)[3]")]:
        for query in BY_ATTRIBUTE + OTHERS[:5]:
            assert run(compile_quickly, query, node) == run(_get_xpath_evaluator, query, node), query


@pytest.mark.parametrize("query", [query for query in BY_ATTRIBUTE if "'y'" not in query])
def test_the_usual_queries_are_answered_by_attribute(query):
    assert attribute_queries._split(query)
