"""A run's log, which can be searched."""

import logging

from flask import Blueprint, abort, request

from crawlfleet._browsing.lists import search_log

from ..crawl_page import CrawlPage, crawl_view, whole_number
from ..tasks import POLL_SECONDS, searched

views = Blueprint("logs", __name__)

_RECORDS, _RETRY_SECONDS = 100, 2
_END = 10**15
_LEVELS = {"": logging.NOTSET, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


@crawl_view(views, "logs", tab="Logs")
def logs(page: CrawlPage) -> str:
    if not page.has_begun:
        return page.render("not_begun.html", refresh=5)
    if (level := _LEVELS.get(request.args.get("level", ""))) is None:
        abort(400, "`level` must be info, warning or error.")
    before = _END if request.args.get("before") == "end" else whole_number("before")
    query = request.args.get("q", ""), level, whole_number("after"), before
    found, goes_on = searched(
        page, ("logs", query), lambda target: search_log(target.source(page.run.number), *query, _RECORDS)
    )
    refresh = POLL_SECONDS if goes_on else _RETRY_SECONDS if found and found.is_substitute else 0
    return page.render("logs.html", found=found, goes_on=goes_on, refresh=refresh)
