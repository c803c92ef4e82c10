"""Stands in for an item pipeline, knowing what a pipeline is never told: the response of each item."""

from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from inspect import unwrap
from pathlib import Path
from typing import Any, cast

import scrapy
from scrapy.crawler import Crawler

_RESPONSE_AT = 0 if scrapy.version_info >= (2, 13) else 1  # Among the arguments that follow the item.


def components(crawler: Crawler) -> Sequence[Any]:
    return cast("Sequence[Any]", getattr(crawler.engine.scraper.itemproc, "middlewares", ()))


def replace(crawler: Crawler, replaced: Sequence[Any], stand_in: Callable[[Any, Any, Any], None]) -> None:
    """Calls `stand_in` with the pipeline, the item and the response, at that pipeline's place in the chain.

    An earlier pipeline may return another object, so each item gets a chain of its own.
    """
    scraper: Any = crawler.engine.scraper
    shared, start = scraper.itemproc, scraper._process_spidermw_output
    name = "process_item_async" if hasattr(shared, "process_item_async") else "process_item"
    responses: dict[int, deque[Any]] = {}  # By item. A spider may yield one object again and again.

    def note_response(item: Any, *rest: Any) -> Any:
        responses.setdefault(id(item), deque()).append(rest[_RESPONSE_AT])
        return start(item, *rest)

    def step(method: Any, response: Any) -> Any:
        pipeline = getattr(unwrap(method), "__self__", None)  # Up to 2.13, Scrapy wraps each method.

        def process_item(item: Any, *_: Any) -> Any:
            stand_in(pipeline, item, response)
            return item

        return process_item if any(pipeline is one for one in replaced) else method

    def process(item: Any, *spider: Any) -> Any:
        waiting = responses.pop(id(item), None)
        response = waiting.popleft() if waiting else None
        if waiting:
            responses[id(item)] = waiting
        own = copy(shared)
        own.methods = {"process_item": [step(method, response) for method in shared.methods["process_item"]]}
        return getattr(type(shared), name)(own, item, *spider)

    scraper._process_spidermw_output = note_response
    setattr(shared, name, process)


def share_media_folders() -> None:
    """Scrapy looks for a folder and then makes it, which fails if another worker makes it in between."""
    from scrapy.pipelines.files import FSFilesStore

    def make(store: object, dirname: Path, domain: object = None) -> None:
        dirname.mkdir(parents=True, exist_ok=True)

    cast("Any", FSFilesStore)._mkdir = make
