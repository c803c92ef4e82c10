"""Does the work of Scrapy's depth, referrer, URL length and meta middlewares in one step.

Each of them is three generators deep, and the referrer is worked out anew for every link. Here a page's
first link goes through the middlewares' own methods, and those like it get the same depth and `Referer`.
"""

import re
from collections.abc import AsyncIterator, Iterator
from functools import cache
from itertools import groupby
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.spidermiddlewares import referer
from scrapy.spidermiddlewares.depth import DepthMiddleware
from scrapy.spidermiddlewares.urllength import UrlLengthMiddleware

from ..interface import FleetContext
from .patching import is_stock, is_untouched
from .versions import is_checked

_MERGEABLE = {"DepthMiddleware", "MetaCopyDetectionMiddleware", "RefererMiddleware", "UrlLengthMiddleware"}
_UNUSUAL_META = frozenset({"depth_reset", "referrer_policy", "verbatim_url"})


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy") and is_untouched(Request, Headers):
        merge(crawler.engine.scraper.spidermw)


def merge(manager: Any) -> None:
    """Each run of such middlewares becomes one. A middleware of the user's keeps its place among them."""
    steps = manager.methods["process_spider_output"]
    for run in list(_runs(manager.middlewares[::-1])):
        for place in run:
            steps[place] = None
        steps[max(run)] = MergedMiddlewares(list(run.values())).process_spider_output


def _runs(middlewares: list[Any]) -> Iterator[dict[int, Any]]:
    for is_mergeable, run in groupby(enumerate(middlewares), lambda placed: _is_mergeable(placed[1])):
        if is_mergeable:
            yield dict(run)


def _is_mergeable(middleware: Any) -> bool:
    cls = type(middleware)
    return (
        cls.__module__.startswith("scrapy.")
        and cls.__name__ in _MERGEABLE
        and is_untouched(cls)
        and all(map(is_stock, vars(middleware).values()))
    )


class MergedMiddlewares:
    def __init__(self, middlewares: list[Any]) -> None:
        self._middlewares = middlewares
        by_class = {type(one): one for one in middlewares}
        self._depth, self._length = by_class.get(DepthMiddleware), by_class.get(UrlLengthMiddleware)
        self._referer = by_class.get(referer.RefererMiddleware)
        self._unusual_meta = _UNUSUAL_META.union(*(getattr(one, "_keys", ()) for one in middlewares))

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        depths, length, page_meta = self._depth, self._length, response.meta
        if depths:
            depths._init_depth(response)
        # A link is like the one before it if it has the same depth and a URL that begins the same.
        beginning: tuple[str, ...] = ()
        depth, referrer = 0, None
        async for one in result:
            if not isinstance(one, Request):
                if one is not None:
                    yield one
                continue
            meta, headers = one._meta, one._headers
            is_usual = (
                type(one) is Request
                and (headers is None or type(headers) is Headers)
                and (not meta or self._unusual_meta.isdisjoint(meta))
                and (not length or len(one._url) <= length.maxlength)
            )
            if is_usual and one._url.startswith(beginning) and (not depths or page_meta["depth"] == depth):
                if depths:
                    if meta is None:
                        meta = one._meta = {}
                    meta["depth"] = depth + 1
                    if depths.prio:
                        one.priority -= (depth + 1) * depths.prio
                if referrer is not None:
                    if headers is None:
                        headers = one._headers = dict.__new__(Headers)
                        headers.encoding = one._encoding
                    encoding = headers.encoding
                    dict.setdefault(headers, "Referer".encode(encoding), [referrer.encode(encoding)])
                yield one
            elif self._passes(one, response):
                if is_usual:
                    depth = page_meta.get("depth", 0)
                    beginning, referrer = self._pattern_of(one, response)
                yield one

    def _passes(self, request: Request, response: Response) -> bool:
        return all(one.get_processed_request(request, response) is not None for one in self._middlewares)

    def _pattern_of(self, request: Request, response: Response) -> tuple[tuple[str, ...], str | None]:
        """How a URL must begin to be treated as this request was, if any may be, and its referrer."""
        if self._depth and self._depth.verbose_stats:
            return (), None
        if not self._referer:
            return ("",), None
        policy = self._referer.policy(response, request)
        if (part := _part_read_by(policy.__class__)) and (start := part.match(request.url)):
            return (start[0],), policy.referrer(response.url, request.url)
        return (), None


@cache
def _part_read_by(policy: type) -> re.Pattern[str] | None:
    """The part of a link's URL on which its referrer depends. A user's policy may read any."""
    if not (policy.__module__ == referer.__name__ and is_untouched(policy)):
        return None
    by_scheme = policy in (referer.DefaultReferrerPolicy, referer.NoReferrerWhenDowngradePolicy)
    return re.compile("https?://" if by_scheme else "https?://[^/]+/")
