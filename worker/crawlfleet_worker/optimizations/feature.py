"""Turns the speed-ups on. Each is a module with an `install` function, which may decide to stay off."""

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings
from scrapy.signals import engine_started

from ..interface import Feature, FleetContext, InFlight
from ..settings.options import SettingsGroup
from . import (
    attribute_queries,
    debug_lines,
    downloader_middlewares,
    early_repeats,
    engine,
    fingerprints,
    follow,
    garbage,
    generator_check,
    gunzip,
    imports,
    kept_alive,
    known_links,
    link_extractors,
    live_objects,
    loaders,
    selectors,
    signals,
    spider_middlewares,
    stats,
    tls_context,
    urls,
)

_SPEEDUPS = (
    urls.install,
    fingerprints.install,
    selectors.install,
    attribute_queries.install,
    loaders.install,
    link_extractors.install,
    follow.install,
    spider_middlewares.install,
    early_repeats.install,
    known_links.install,
    live_objects.install,
    signals.install,
    generator_check.install,
    garbage.install,
)
# These look at Scrapy's components once the project has had its chances to patch them, as in `spider_opened`.
_ONCE_STARTED = (
    engine.install,
    downloader_middlewares.install,
    kept_alive.install,
    tls_context.install,
    gunzip.install,
    stats.install,
    debug_lines.install,
)


class _Options(SettingsGroup, frozen=True):
    fleet_speedups: bool = True


class Optimizations(Feature):
    runs_before = ("IgnoredRequests",)  # It watches the function that sends signals.

    @classmethod
    def update_settings(cls, settings: Settings) -> None:
        if _Options.read(settings).fleet_speedups:
            imports.leave_out_unused(settings)

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        if not _Options.read(self.settings).fleet_speedups:
            raise NotConfigured
        for install in _SPEEDUPS:
            install(crawler, fleet)
        crawler.signals.connect(self._started, engine_started)

    def _started(self) -> None:
        for install in _ONCE_STARTED:
            install(self.crawler, self.fleet)

    def on_page(self, inflight: InFlight) -> None:
        garbage.untie_selector(inflight.result)
