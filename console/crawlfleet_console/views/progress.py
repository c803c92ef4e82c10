"""How far a run has come, how fast it goes, and what it waits for."""

from datetime import UTC, datetime

from flask import Blueprint, current_app

from crawlfleet._progress.probe import Progress

from ..crawl_page import CrawlPage, crawl_view, request_name
from ..watching import Reading

views = Blueprint("progress", __name__)

_LIVE_SECONDS, _RESTING_SECONDS = 1, 3


@crawl_view(views, "", tab="Progress")
def progress(page: CrawlPage) -> str:
    run, readings = page.run, list[Reading]()
    if page.is_latest:
        now, readings = current_app.config["WATCHES"].of(request_name()).read(page.target, run)
    else:
        now = Progress(pages=run.pages, items=run.items, failures=run.failures)
        if page.has_begun:
            now.summary = page.source().summary()
    rated = [one for one in readings if one.pages_a_second is not None]
    return page.render(
        "progress.html",
        now=now,
        last=rated[-1] if rated else None,
        rates=_chart(rated, pages_a_second="Pages", items_a_second="Items"),
        queue=_chart(rated, queued="Queued"),
        errors=[(datetime.fromtimestamp(one.at / 1000, UTC), one) for one in reversed(now.errors)],
        refresh=0 if not page.is_latest else _RESTING_SECONDS if run.outcome else _LIVE_SECONDS,
    )


def _chart(readings: list[Reading], **labels: str) -> dict[str, object]:
    series = [
        {"label": label, "values": [round(getattr(one, name), 2) for one in readings]}
        for name, label in labels.items()
    ]
    return {"x": [round(one.at, 1) for one in readings], "series": series}


@crawl_view(views, "frame")
def frame(page: CrawlPage) -> str:
    """Keeps the heading fresh above a view that costs too much to read again and again."""
    return page.render("crawl.html")
