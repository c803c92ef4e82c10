"""The share of the items that fill each field, over the runs."""

from flask import Blueprint, request

from crawlfleet import Field, FieldReport
from crawlfleet._browsing.lists import has_archive
from crawlfleet._changes.fields import field_report

from ..crawl_page import CrawlPage, crawl_view
from ..paging import paged
from ..tasks import POLL_SECONDS, in_background
from ..text import shortened

views = Blueprint("fields", __name__)

_EARLIER_RUNS, _TABLED_RUNS, _CHARTED_FIELDS = 19, 5, 6


@crawl_view(views, "fields", tab="Fields")
def fields(page: CrawlPage) -> str:
    if not page.has_begun:
        return page.render("not_begun.html", refresh=5)
    report, _ = in_background(
        page, "fields", lambda target, step: field_report(target, page.run.number, _EARLIER_RUNS, step)
    )
    if not report:
        return page.render("fields.html", report=None, refresh=POLL_SECONDS)
    text = request.args.get("q", "").lower()
    has_classes = len({one.item_class for one in report.fields}) > 1
    matching = [one for one in report.fields if text in _label(one, has_classes).lower()]
    tabled = list(report.item_counts)[:_TABLED_RUNS]
    return page.render(
        "fields.html",
        report=report,
        earlier=tabled[1:],
        headings=[f"#Run {number}" for number in tabled],
        fields=paged(sorted(matching, key=lambda one: not one.violation)),
        has_classes=has_classes,
        chart=_chart(report, matching, has_classes),
        has_archive=has_archive(page.source()),
    )


def _label(field: Field, has_classes: bool) -> str:
    return f"{field.item_class}: {field.field}" if has_classes else field.field


def _chart(report: FieldReport, fields: list[Field], has_classes: bool) -> dict[str, object]:
    """Of the fields whose share has moved most."""

    def spread(field: Field) -> float:
        known = [field.filled, *(share for share in field.earlier.values() if share is not None)]
        return max(known) - min(known)

    def percents(field: Field) -> list[float | None]:
        shares = field.earlier | {report.run: field.filled}
        return [None if (share := shares[run]) is None else 100 * share for run in runs]

    runs, charted = (
        sorted(report.item_counts),
        sorted(filter(spread, fields), key=spread, reverse=True)[:_CHARTED_FIELDS],
    )
    series = [{"label": shortened(_label(one, has_classes), 30), "values": percents(one)} for one in charted]
    return {"x": runs, "xLabel": "Run", "max": 100, "unit": "%", "series": series}
