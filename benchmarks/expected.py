"""Checks a crawl against its site: every page was fetched, and gave the item that the site put there."""

import html
import re
from collections import Counter
from typing import Any
from urllib.parse import urlsplit

from . import shop, site
from .workloads import Workload


def check(workload: Workload, served: list[str], items: list[dict[str, Any]]) -> str | None:
    """What is wrong, if anything is. `served` has the path of each page that the site sent."""
    if workload.site == "documentation":  # A CrawlSpider fetches its start page twice.
        wanted = set(served)
        if len(wanted) < workload.pages:
            return f"it fetched only {len(wanted)} pages"
    else:
        wanted = set(
            map(shop.path_of if workload.site.endswith("shop") else site.path_of, range(workload.pages))
        )
        if Counter(served) != Counter(wanted):
            return f"it made {len(served)} requests for {len(set(served))} pages, of {len(wanted)}"
    paths = [_path(item["url"]) for item in items]
    if Counter(paths) != Counter(wanted):
        return f"it gave {len(items)} items for {len(set(paths))} pages, of {len(wanted)}"
    for path, item in zip(paths, items, strict=True):
        if item != (right := {"url": item["url"]} | _item_at(workload, path)):
            return f"it gave {item} for {right}"
    return None


def _path(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()


def _item_at(workload: Workload, path: str) -> dict[str, Any]:
    if workload.site == "documentation":
        page = site.documentation(path)
        title = page and re.search(r"<title>(.*?)</title>", page[1].decode(), re.DOTALL)
        return {"status": 200, "title": html.unescape(title[1]) if title else None}
    if not workload.site.endswith("shop"):
        return {"title": f"Page {int(path[-7:])}"}
    item = shop.item_at(path)
    return {**item, "cents": round(100 * float(item["price"]))} if workload.spider == "project" else item
