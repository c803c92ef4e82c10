"""The runs that a crawl keeps."""

from flask import Blueprint

from ..crawl_page import CrawlPage, crawl_view
from ..paging import paged

views = Blueprint("runs", __name__)


@crawl_view(views, "runs", tab="Runs")
def runs(page: CrawlPage) -> str:
    history = page.target.history()
    series = [{"label": "Items", "values": [run.items for run in history]}]
    chart = {"x": [run.number for run in history], "xLabel": "Run", "bars": True, "series": series}
    return page.render("runs.html", runs=paged(history[::-1]), chart=chart, refresh=10)
