"""Turns the optimizations on."""

import gc

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import Settings

from ..compat import shortcuts
from ..interface import Feature, FleetContext, InFlight
from ..settings.options import SettingsGroup
from . import urls
from .early_repeats import EarlyRepeats, is_scrapys
from .fingerprints import by_url, quick_fingerprint

# Python's default of 700 looks for cycles several times a page, mostly among pages that are still in use.
_YOUNG_OBJECTS = 20_000
_READERS_OF_LIVE_OBJECTS = ("TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED", "MEMDEBUG_ENABLED")


class _Options(SettingsGroup, frozen=True):
    fleet_speedups: bool = True


class Optimizations(Feature):
    @classmethod
    def update_settings(cls, settings: Settings) -> None:
        # Scrapy would import a web server only to find it turned off, which is a seventh of a worker's start.
        if _Options.read(settings).fleet_speedups and not settings.getbool("REMOTE_CONTROL_ENABLED"):
            settings["EXTENSIONS_BASE"].pop("scrapy.extensions.remote_control.RemoteControl", None)

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        if not _Options.read(self.settings).fleet_speedups:
            raise NotConfigured
        shortcuts.wrap_url_functions(
            urls.quick_join, urls.quick_safe, urls.quick_canonical, urls.quick_extension
        )
        if is_scrapys(crawler.request_fingerprinter):
            shortcuts.wrap_fingerprint(crawler, quick_fingerprint)
        if (fingerprinter := fleet.fingerprinter).is_by_url:
            fingerprinter.identify = by_url(fingerprinter.identify)
        if fingerprinter.is_by_url and EarlyRepeats.is_safe(crawler):
            shortcuts.filter_callback_output(crawler, EarlyRepeats(crawler, fleet.requests).filter)
        if not any(map(self.settings.getbool, _READERS_OF_LIVE_OBJECTS)):
            shortcuts.stop_tracking_objects()
        shortcuts.skip_unheard_signals(crawler)
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)

    def on_page(self, inflight: InFlight) -> None:
        shortcuts.untie_selector(inflight.result)
