"""Who listens to a crawler's signals."""

from collections.abc import Iterable
from typing import Any, cast

from pydispatch import dispatcher
from scrapy.crawler import Crawler


def receivers(crawler: Crawler, signal: object) -> Iterable[Any]:
    return cast("Iterable[Any]", dispatcher.liveReceivers(dispatcher.getAllReceivers(crawler, signal)))
