"""The built-in spider's rules, as a Crawl gives them."""

import re

from msgspec import Struct
from parsel import Selector, css2xpath

from ..runtime.errors import FatalError

MAIN = "main"  # As a field's `markdown`: the page's main content.


class Field(Struct, forbid_unknown_fields=True):
    css: str | None = None
    xpath: str | None = None
    markdown: str | None = None
    all: bool = False


class Extract(Struct, forbid_unknown_fields=True):
    fields: dict[str, Field]
    match: str = ""
    each: str | None = None


class Follow(Struct, forbid_unknown_fields=True):
    allow: list[str] = []
    deny: list[str] = []


class Rules(Struct, rename="camel", forbid_unknown_fields=True):
    allowed_domains: list[str] = []
    follow: Follow | None = None
    extract: list[Extract] = []
    render: bool = False
    sitemaps: bool = False


def check(rules: Rules) -> None:
    """Refuses the first regular expression or selector that is wrong, by its place in the Crawl."""
    follow = rules.follow or Follow()
    for kind, patterns in (("allow", follow.allow), ("deny", follow.deny)):
        for index, pattern in enumerate(patterns):
            _check(f"follow.{kind}[{index}]", "regular expression", pattern)
    for index, extract in enumerate(rules.extract):
        _check(f"extract[{index}].match", "regular expression", extract.match)
        if extract.each is not None:
            _check(f"extract[{index}].each", "CSS selector", extract.each)
        for name, field in extract.fields.items():
            place = f"extract[{index}].fields.{name}"
            if [field.css, field.xpath, field.markdown].count(None) != 2:
                raise FatalError("InvalidRules", f"rules.{place} needs one of css, xpath and markdown")
            if field.css is not None:
                _check(f"{place}.css", "CSS selector", field.css)
            if field.xpath is not None:
                _check(f"{place}.xpath", "XPath", field.xpath)
            if field.markdown is not None:
                _check_elements(f"{place}.markdown", field.markdown)


def _check_elements(place: str, selector: str) -> None:
    _check(place, "CSS selector", selector)
    if re.search(r"(text\(\)|/@[\w:-]+)($| \| )", css2xpath(selector)):
        raise FatalError(
            "InvalidRules", f"rules.{place}: {selector!r} must select elements, with no ::text or ::attr()"
        )


def _check(place: str, kind: str, text: str) -> None:
    page = Selector("<html></html>")
    try:
        {"regular expression": re.compile, "CSS selector": page.css, "XPath": page.xpath}[kind](text)  # type: ignore[operator]
    except Exception as error:
        raise FatalError("InvalidRules", f"rules.{place}: {text!r} is not a valid {kind}: {error}") from None
