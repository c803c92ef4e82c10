"""An ItemLoader and its response behave as if each had parsed the page."""

import pickle

import parsel.selector
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.http import HtmlResponse
from scrapy.loader import ItemLoader

from crawlfleet_worker.optimizations import loaders


class Loader(ItemLoader):
    default_item_class = dict


def drop_first(selector):
    return selector.css("p")[:1].drop()


def dropping(values, loader_context):
    drop_first(loader_context["selector"])
    return values


def describe(selector):
    return type(selector), selector.get(), selector.type, selector.namespaces.copy(), selector.root.base


def load(page, made):
    made[-1].add_css("p", "p::text")


def read(page, made):
    return page.css("p::text").getall()


def new_loader(page, made):
    made.append(Loader(response=page))


STEPS = [load, read, new_loader] * 3 + [
    lambda page, made: made[0].get_xpath("//p/text()"),
    lambda page, made: made[-1].get_css("p::text", dropping),
    lambda page, made: made[-1].nested_css("body").get_css("p::text", dropping),
    lambda page, made: drop_first(page),
    lambda page, made: drop_first(made[-1].selector),
    lambda page, made: made[-1].selector.register_namespace("own", "http://a.test/"),
    lambda page, made: setattr(made[-1].context["selector"], "type", "xml"),
    lambda page, made: made.append(Loader(selector=page.selector, response=page)),
    lambda page, made: made.append(Loader(response=page.replace(body="<p>other</p>"))),
    lambda page, made: describe(made[-1].selector),
    lambda page, made: (describe(page.selector), page.selector.response is page),
]


def run(steps, is_quick):
    """Returns what the steps gave, and how often a page was parsed."""
    parsed, parse = [], parsel.selector.create_root_node
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsel.selector, "create_root_node", lambda *a, **k: parsed.append(1) or parse(*a, **k))
        for owner, name, replacement in loaders.replacements() if is_quick else ():
            patch.setattr(owner, name, replacement, raising=False)
        page = HtmlResponse("http://a.test/", body="<p>1</p><p>2</p><p>3</p><p>4</p>", encoding="utf-8")
        made = [Loader(response=page)]
        results = [step(page, made) for step in steps]
        return (results, [one.load_item() for one in made]), len(parsed)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(STEPS), max_size=6))
def test_neither_sees_what_is_done_to_the_other(steps):
    steps = [*steps, read, load]
    (ours, our_parses), (expected, parses) = run(steps, True), run(steps, False)
    assert ours == expected
    assert our_parses <= parses


def test_a_page_that_is_loaded_and_then_searched_for_links_is_parsed_once():
    assert [run([load, load, read], is_quick)[1] for is_quick in (True, False)] == [1, 2]


def test_a_loaders_selector_can_be_deleted_so_that_the_loader_can_be_pickled():
    def strip(page, made):
        del made[-1].selector
        made[-1].context.clear()
        return hasattr(made[-1], "selector"), len(pickle.dumps(made[-1]))

    assert run([load, strip], True) == run([load, strip], False)
