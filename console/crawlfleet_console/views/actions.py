"""What changes a run. Each does what the command of its name does."""

from flask import Blueprint, Response, abort, jsonify, request
from werkzeug.exceptions import RequestEntityTooLarge

from crawlfleet import Error
from crawlfleet._targets import steering
from crawlfleet._targets.base import Target
from crawlfleet._wording import counted

from ..context import notices, notify
from ..crawl_page import CrawlPage, crawl_view
from ..text import harmless, is_url, lines, shortened

views = Blueprint("actions", __name__)
views.add_app_template_global(steering.can_retry)


@crawl_view(views, "pause", method="POST")
def pause(page: CrawlPage) -> Response:
    page.target.set_paused(True)
    return _done(f"Paused {page.name}")


@crawl_view(views, "resume", method="POST")
def resume(page: CrawlPage) -> Response:
    page.target.set_paused(False)
    return _done(f"Resumed {page.name}")


@crawl_view(views, "stop", method="POST")
def stop(page: CrawlPage) -> Response:
    steering.stop(_at_latest(page), notify, force="force" in request.form)
    return _done()


@crawl_view(views, "rerun", method="POST")
def rerun(page: CrawlPage) -> Response:
    _at_latest(page).rerun()
    return _done(f"Asked for a new run of {page.name}")


@crawl_view(views, "retry", method="POST")
def retry(page: CrawlPage) -> Response:
    steering.retry(_at_latest(page), notify, notify)
    return _done()


@crawl_view(views, "push", method="POST")
def push(page: CrawlPage) -> Response:
    try:
        urls = list(dict.fromkeys(lines(request.form.get("urls", ""))))
    except RequestEntityTooLarge:
        abort(413, "This list is too long for the console. Give it to `crawlfleet push -f FILE`.")
    if not urls:
        abort(400, "There is nothing to push. Give one URL on each line.")
    if odd := next((url for url in urls if not is_url(url)), None):
        abort(400, f'"{shortened(odd, 100)}" is not one http or https URL. Nothing was added.')
    return _done(f"Added {counted(steering.push(_at_latest(page), urls), 'URL')} to {page.name}")


def _at_latest(page: CrawlPage) -> Target:
    """The client acts on the latest run, which must be the one that the user has seen."""
    if not page.is_latest:
        raise Error(f"run {page.run.number} is no longer the latest of {page.name}, so nothing was done.")
    return page.target


def _done(*messages: str) -> Response:
    return jsonify(messages=[harmless(message) for message in (*messages, *notices())])
