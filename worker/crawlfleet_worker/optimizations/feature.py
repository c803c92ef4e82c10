"""Turns the speed-ups on. Each is a module with an `install` function, which may decide to stay off."""

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings

from ..interface import Feature, FleetContext, InFlight
from ..settings.options import SettingsGroup
from . import (
    attribute_queries,
    early_repeats,
    fingerprints,
    follow,
    garbage,
    imports,
    known_links,
    link_extractors,
    live_objects,
    loaders,
    selectors,
    signals,
    spider_middlewares,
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
    garbage.install,
)


class _Options(SettingsGroup, frozen=True):
    fleet_speedups: bool = True


class Optimizations(Feature):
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

    def on_page(self, inflight: InFlight) -> None:
        garbage.untie_selector(inflight.result)
