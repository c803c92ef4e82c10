"""Each host's queue and rate, and why it waits."""

from flask import Blueprint, request

from crawlfleet._queue.grouping import regex_of_host
from crawlfleet._queue.hosts import hosts as read

from ..crawl_page import CrawlPage, crawl_view
from ..paging import paged

views = Blueprint("hosts", __name__)


@crawl_view(views, "hosts", tab="Hosts")
def hosts(page: CrawlPage) -> str:
    if not page.is_under_way:
        return page.render("no_queue.html", remark="", refresh=5)
    wanted, run = request.args.get("q", "").strip().lower(), page.target.run()
    found = read(run, exact=False)
    if reads_all := bool(wanted) and found.is_sample:  # That takes too long to repeat.
        found = read(run, exact=True)
    return page.render(
        "hosts.html",
        hosts=paged([one for one in found.rows if wanted in one.host.lower()]),
        longest=max((one.queued for one in found.rows), default=0),
        is_sample=found.is_sample,
        regex_of_host=regex_of_host,
        refresh=0 if reads_all else 3,
    )
