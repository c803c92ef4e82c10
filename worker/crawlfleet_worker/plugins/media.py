"""Keeps the Files and Images pipelines from trusting a file that another process has stored in this run.

That process may still be writing it, or may have died before its end or before its thumbnails. And Scrapy
reports a file of this crawl as `downloaded` to every item, where a second worker would say `uptodate`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings
from twisted.internet.defer import Deferred, maybeDeferred

from ..compat.components import components
from ..compat.pipelines import share_media_folders
from ..interface import Feature, FleetContext
from ..settings.classes import descends

_PIPELINE = "scrapy.pipelines.files.FilesPipeline"


class MediaFiles(Feature):
    @classmethod
    def update_settings(cls, settings: Settings) -> None:
        if settings.get("FILES_STORE") or settings.get("IMAGES_STORE"):
            share_media_folders()

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        stores = [one.store for one in components(crawler) if descends(type(one), _PIPELINE)]
        if not stores:
            raise NotConfigured
        for store in stores:
            store.stat_file = partial(self._stat_file, store.stat_file, set())

    def _stat_file(
        self, real: Callable[..., Any], asked: set[str], path: str, *rest: Any, **keywords: Any
    ) -> Deferred[Any]:
        found: Deferred[Any] = maybeDeferred(real, path, *rest, **keywords)
        if path in asked:  # This process has seen to the file.
            return found
        asked.add(path)
        return found.addCallback(self._unless_of_this_run)

    def _unless_of_this_run(self, stat: Any) -> Any:
        is_new = stat and 1000 * (stat.get("last_modified") or 0) >= self.fleet.state.started_at
        return {} if is_new else stat
