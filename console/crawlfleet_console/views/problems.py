"""Why a run failed: its gates, its exceptions and its failure list."""

from flask import Blueprint, Response, jsonify, request

from crawlfleet._browsing.lists import has_archive, search_failures

from ..crawl_page import CrawlPage, crawl_view, whole_number
from ..tasks import POLL_SECONDS, searched

views = Blueprint("problems", __name__)

_FIRST_FAILURES, _FAILURES = 5, 50


@crawl_view(views, "problems", tab="Problems")
def problems(page: CrawlPage) -> str:
    if not page.has_begun or page.run.phase == "Unsealed":
        return page.render("problems.html", summary=None, refresh=5)
    source = page.source()
    *_, first = search_failures(source, "", 0, _FIRST_FAILURES)
    return page.render(
        "problems.html",
        summary=source.summary(),
        checks=source.checks(),
        is_accepted=source.info().is_accepted,
        found=first,
        has_archive=has_archive(source),
        refresh=0 if page.run.outcome else 5,
    )


@crawl_view(views, "failures")
def failures(page: CrawlPage) -> str:
    if not page.has_begun:
        return page.render("not_begun.html", refresh=5)
    text, after, number = request.args.get("q", ""), whole_number("after"), page.run.number
    found, goes_on = searched(
        page,
        ("failures", text, after),
        lambda target: search_failures(target.source(number), text, after, _FAILURES),
    )
    return page.render(
        "failures.html",
        found=found,
        goes_on=goes_on,
        size=_FAILURES,
        has_archive=has_archive(page.source()),
        refresh=POLL_SECONDS * goes_on,
    )


@crawl_view(views, "accept", method="POST")
def accept(page: CrawlPage) -> Response:
    page.source().accept()
    return jsonify(messages=[f"Run {page.run.number} is now the baseline"])
