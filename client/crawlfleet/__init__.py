"""crawlfleet's Python API: start crawls, wait for them and read their items. Only `__all__` is public."""

from ._connection import Connection, connect
from ._crawl import Crawl
from ._errors import Error, Forbidden, Incomplete, NotFound, Unavailable
from ._records import Change, CrawlSummary, Diff, Failure, Field, FieldReport, Host, QueuedRequest, Response
from ._run import Run

__all__ = [
    "Change",
    "Connection",
    "Crawl",
    "CrawlSummary",
    "Diff",
    "Error",
    "Failure",
    "Field",
    "FieldReport",
    "Forbidden",
    "Host",
    "Incomplete",
    "NotFound",
    "QueuedRequest",
    "Response",
    "Run",
    "Unavailable",
    "connect",
]
