"""A LinkExtractor finds the links that it finds in plain Scrapy."""

from hypothesis import given, settings
from hypothesis import strategies as st
from scrapy.http import HtmlResponse, XmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.linkextractors.lxmlhtml import XHTML_NAMESPACE, LxmlParserLinkExtractor

from crawlfleet_worker.optimizations.link_extractors import by_tag

PIECES = [
    *(f'<{tag} href="/{tag}" src="/s">' for tag in ("a", "A", "area", "link", "x:a", "my-link")),
    f'<a xmlns="{XHTML_NAMESPACE}" href="/xhtml">',
    '<a xmlns="http://a.test/" href="/other">',
    "</a>",
    "<div>",
    "<!--c-->",
]
OPTIONS = [
    {},
    {"tags": ()},
    {"tags": "*", "deny_tags": "area"},
    {"tags": ("link", "a"), "attrs": "*"},
    {"tags": ("my-link", "x:a")},
    {"deny_tags": "a"},
]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from([HtmlResponse, XmlResponse]))
def test_the_same_attributes_are_read_in_the_same_order(pieces, cls):
    real = LxmlParserLinkExtractor._iter_links
    page = cls("http://a.test/", body="<html>" + "".join(pieces), encoding="utf-8")
    extractors = [LxmlParserLinkExtractor(), *(LinkExtractor(**one).link_extractor for one in OPTIONS)]
    for part in page.xpath("//*"):
        for extractor in extractors:
            assert list(by_tag(real)(extractor, part.root)) == list(real(extractor, part.root))
