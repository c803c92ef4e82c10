"""The responses that a run has archived. A page's source is only ever text."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from flask import Blueprint, abort, request
from w3lib.encoding import html_to_unicode

from crawlfleet import NotFound, Response
from crawlfleet._browsing.lists import search_archive
from crawlfleet._faults import translated
from crawlfleet._runs.archives import numbered_response, response
from crawlfleet._targets.base import Target

from ..crawl_page import CrawlPage, crawl_view, whole_number
from ..paging import paged
from ..tasks import POLL_SECONDS, Report, in_background, searched
from ..text import harmless

views = Blueprint("archive", __name__)

_CAPTURES, _CHARACTERS, _SNIFFED_BYTES = 50, 100_000, 1024


@crawl_view(views, "archive", tab="Archive")
def archive(page: CrawlPage) -> str:
    if not page.has_begun:
        return page.render("not_begun.html", refresh=5)
    try:
        with translated():
            opened = page.source().archive()
    except NotFound as absence:
        return page.render("archive.html", absence=str(absence), refresh=0 if page.run.outcome else 5)
    text, after = request.args.get("q", ""), whole_number("after")
    found, goes_on = searched(
        page, ("archive", text, after), lambda _: search_archive(opened, text, after, _CAPTURES)
    )
    return page.render(
        "archive.html",
        absence=None,
        found=found,
        goes_on=goes_on,
        size=_CAPTURES,
        refresh=POLL_SECONDS * goes_on,
    )


@crawl_view(views, "archive/source")
def source(page: CrawlPage) -> str:
    url, number = request.args.get("url", ""), whole_number("number")
    if not url and not number:
        abort(400, "The address needs a `url` or a `number`.")

    def read(target: Target, _: Report) -> tuple[Response, str | None]:
        opened = target.source(page.run.number).archive()
        found = numbered_response(opened, number) if number else response(opened, url)
        return found, _text_of(found)

    if not (result := in_background(page, ("source", url, number), read)[0]):
        return page.render("source.html", response=None, refresh=POLL_SECONDS)
    found, text = result
    # The archive itself keeps cookies if its redaction is turned off.
    headers = [(name, "***" if name.lower() == "set-cookie" else value) for name, value in found.headers]
    part = None if text is None else paged(text, _CHARACTERS)
    return page.render("source.html", response=found, headers=headers, part=part)


def _text_of(found: Response) -> str | None:
    """Passwords are masked before it is cut into parts. None for a body that is not text."""
    if b"\0" in found.body[:_SNIFFED_BYTES] and not found.body.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return None
    kind = next((value for name, value in found.headers if name.lower() == "content-type"), None)
    return harmless(html_to_unicode(kind, found.body)[1])
