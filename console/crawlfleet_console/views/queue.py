"""The requests that wait, and dropping a trap after a preview."""

from flask import Blueprint, Response, abort, jsonify, request

from crawlfleet._queue.overview import overview
from crawlfleet._targets import queues

from ..crawl_page import CrawlPage, crawl_view
from ..paging import paged
from ..text import harmless, sentence

views = Blueprint("queue", __name__)


@crawl_view(views, "queue", tab="Queue")
def queue(page: CrawlPage) -> str:
    if not page.is_under_way:
        remark = page.source().remark_on_drops() if page.has_begun else ""
        return page.render("no_queue.html", remark=remark, refresh=5)
    typed = request.args.get("match", "")
    # A wrong expression is told beside its field, which the user is still typing in.
    mistake = typed and queues.mistake_in(typed)
    regex = "" if mistake else typed
    exact = bool(regex and request.args.get("exact"))
    run = page.target.run()
    found = overview(run, queues.stored_queue(page.target, run), regex, exact=exact)
    values = {"found": found, "groups": paged(found.groups, 20), "regex": regex, "no_match": queues.NO_MATCH}
    return page.render(
        "queue.html", **values, mistake=mistake and sentence(mistake), refresh=0 if exact else 5
    )


@crawl_view(views, "drop", method="POST")
def drop(page: CrawlPage) -> Response:
    said: list[str] = []
    queues.drop(page.target, _regex_for(page), said.append, said.append)
    return jsonify(messages=[harmless(sentence(line)) for line in said[1:]])  # The preview had the first.


@crawl_view(views, "undo-drop", method="POST")
def undo_drop(page: CrawlPage) -> Response:
    queues.undo_drop(page.target, _regex_for(page))
    return jsonify(messages=["Later requests that match are fetched again."])


def _regex_for(page: CrawlPage) -> str:
    """A form names the run that it was shown for, so it cannot reach a later one."""
    if not page.is_under_way:
        abort(409, f"Run {page.run.number} is not under way, and a drop holds for one run.")
    return request.form["regex"]
