"""Browsing, searching and downloading a run's items."""

import json
import re
from collections import Counter
from typing import Any

from flask import Blueprint, Response, abort, redirect, request
from flask.typing import ResponseReturnValue

from crawlfleet._browsing.files import ItemFile, formats, item_file
from crawlfleet._browsing.items import item_at, loaded, search_items
from crawlfleet._browsing.lists import has_archive

from ..context import is_from_script
from ..crawl_page import CrawlPage, crawl_view, whole_number
from ..tasks import POLL_SECONDS, in_background, searched
from ..values import plain

views = Blueprint("items", __name__)

_ITEMS, _COLUMNS, _LIVE_SECONDS = 50, 8, 3


@crawl_view(views, "items", tab="Items")
def items(page: CrawlPage) -> str:
    if not page.has_begun:
        return page.render("not_begun.html", refresh=5)
    text, after, number = request.args.get("q", ""), whole_number("after"), page.run.number
    found, goes_on = searched(
        page, ("items", text, after), lambda target: search_items(target.source(number), text, after, _ITEMS)
    )
    rows = [(at, loaded(item)) for at, item in found.rows] if found else []
    names = _names([item for _, item in rows], text)
    may_grow = found and found.is_at_end and not text and not page.run.outcome
    return page.render(
        "items.html",
        found=found,
        goes_on=goes_on,
        size=_ITEMS,
        rows=rows,
        columns=names[:_COLUMNS],
        hidden=len(names[_COLUMNS:]),
        formats=formats(),
        refresh=POLL_SECONDS if goes_on else _LIVE_SECONDS if may_grow else 0,
    )


@crawl_view(views, "items/<int:number>")
def item(page: CrawlPage, number: int) -> str:
    text, last = item_at(source := page.source(), number)
    fields = loaded(text)
    return page.render(
        "item.html",
        number=number,
        last=last,
        fields=fields,
        json=json.dumps(fields, ensure_ascii=False, indent=2),
        has_archive=has_archive(source),
    )


@crawl_view(views, "items/download")
def download(page: CrawlPage) -> str:
    file, share = _file(page)
    name = _name(page, file) if file else ""
    return page.render(
        "download.html", file=file, name=name, share=share, refresh=0 if file else POLL_SECONDS
    )


@crawl_view(views, "items/file")
def file(page: CrawlPage) -> ResponseReturnValue:
    """With its length, so that the browser reports a transfer that is cut short as failed."""
    # A script asks from the page that an outage has left at this address.
    if is_from_script() or not (ready := _file(page)[0]):
        return redirect(page.url("items.download", format=request.args["format"], at=whole_number("at")))
    response = Response(ready.blocks(), content_type="application/octet-stream")
    response.content_length = ready.size
    response.headers.set("Content-Disposition", "attachment", filename=_name(page, ready))
    return response


def _names(shown: list[dict[str, Any]], text: str) -> list[str]:
    """The commonest first. A field that matches the search must not be among those that are left out."""
    names = [name for name, _ in Counter(name for item in shown for name in item).most_common()]
    if text and len(names) > _COLUMNS:
        hits = {
            name for item in shown for name, value in item.items() if text.lower() in plain(value).lower()
        }
        names[1:] = sorted(names[1:], key=lambda name: name not in hits)
    return names


def _file(page: CrawlPage) -> tuple[ItemFile | None, float | None]:
    """`at` is the run's count of items when the file was asked for, so a run that grows gets a new file."""
    if (ending := request.args.get("format", "")) not in formats():
        abort(400, f"`format` must be one of {', '.join(formats())}.")
    key = "file", ending, whole_number("at"), page.run.ended_at, page.source().info().is_accepted
    return in_background(
        page, key, lambda target, report: item_file(target, page.run.number, ending, report), is_kept=True
    )


def _name(page: CrawlPage, ready: ItemFile) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", page.name)
    return f"{stem}-run-{page.run.number}{'.partial' if ready.shortfall else ''}.{request.args['format']}"
