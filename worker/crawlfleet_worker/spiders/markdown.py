"""Turns a page, or an element of it, into Markdown. Importing the libraries takes half a second."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any
from urllib.parse import urljoin

from lxml import etree
from parsel import Selector

from .rules import MAIN

_MARKED_MAIN = "//*[self::main or @role='main'][not(ancestor-or-self::*[@hidden] or ancestor::template)]"
_UNSEEN = ("head", "script", "style", "template")
_AROUND_CONTENT = ("nav", "aside", "footer")
_SHORTEST_GUESS = 250  # Below this, trafilatura itself takes its guess to have failed.


def of(part: Selector, choice: str, base_url: str) -> Iterator[str]:
    """One text for each element that `choice` finds in `part`. Links and images get whole URLs."""
    if not isinstance(part.root, etree._Element):  # JSON, or an `each` that gives text.
        return
    if choice != MAIN:
        yield from (_convert(found.root, base_url) for found in part.css(choice))
    elif part.root.getparent() is not None:  # Under `each`, the user has said where the content is.
        yield _convert(part.root, base_url)
    elif text := _main_content(part, base_url):
        yield text


def _main_content(page: Selector, base_url: str) -> str:
    """A page's own mark is exact, where a guess drops lists of links and the layout of code."""
    for marked in page.xpath(_MARKED_MAIN):
        if text := _convert(marked.root, base_url):
            return text
    guess = _guess(page, base_url)
    return guess if len(guess) >= _SHORTEST_GUESS else _convert(page.root, base_url, _AROUND_CONTENT)


def _guess(page: Selector, base_url: str) -> str:
    from trafilatura import extract
    from trafilatura.settings import Extractor

    options = Extractor(output_format="markdown", url=base_url, formatting=True, links=True, comments=False)
    options.min_extracted_size = 1  # Its own last resort is all of the page's text, with no Markdown.
    return extract(page.get(), options=options) or ""


def _convert(element: Any, base_url: str, without: tuple[str, ...] = ()) -> str:
    from .markdown_converter import converted

    element = deepcopy(element)  # Other fields, and the links to follow, are read from the same tree.
    etree.strip_elements(element, *_UNSEEN, *without, with_tail=False)
    for tag, attribute in (("a", "href"), ("img", "src")):
        for link in element.iter(tag):
            with suppress(ValueError, KeyError):
                link.set(attribute, urljoin(base_url, link.attrib[attribute].strip()))
    html = etree.tostring(element, method="html", encoding="unicode", with_tail=False)
    return converted(html)
