"""Whether an operator has taken note of a Crawl. None does while it is away, or in an unserved namespace."""

import time
from datetime import UTC, datetime, timedelta

from crawlfleet_operator.crawl import Object
from crawlfleet_operator.status import Trouble

from .resource import CrawlResource

_EDIT_SECONDS = 5
_NEW_CRAWL = timedelta(minutes=1)
_NO_OPERATOR = Trouble(
    "NoOperator",
    "No operator has answered this Crawl. Check that the operator is ready, and that the chart's "
    "watchNamespaces is empty or has this namespace.",
)


def absence(crawl: Object) -> Trouble | None:
    if "phase" in crawl.get("status", {}) or not (made_at := crawl["metadata"].get("creationTimestamp")):
        return None
    return _NO_OPERATOR if datetime.now(UTC) - datetime.fromisoformat(made_at) > _NEW_CRAWL else None


def has_seen_edit(crawl: CrawlResource) -> bool:
    """Waits a little for that."""
    generation, deadline = crawl.read()["metadata"]["generation"], time.monotonic() + _EDIT_SECONDS
    while crawl.status.get("observedGeneration", -1) < generation:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
        crawl.read()
    return True
