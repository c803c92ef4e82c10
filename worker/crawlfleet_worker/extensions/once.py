"""Lets the extensions that judge or report a finished crawl do that once, on the worker that ends the run."""

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from ..compat.signals import receivers
from ..interface import Feature, FleetContext
from ..settings.classes import descends

_KNOWN = ["scrapy.extensions.statsmailer.StatsMailer", "spidermon.contrib.scrapy.extensions.Spidermon"]


class ClosingOnce(Feature):
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        assert crawler.extensions
        named = [*_KNOWN, *self.settings.getlist("FLEET_CLOSE_ONCE")]
        built = crawler.extensions.middlewares
        self._extensions = [one for one in built if any(descends(type(one), name.strip()) for name in named)]
        for name in named[len(_KNOWN) :]:
            if not any(descends(type(one), name.strip()) for one in built):
                fleet.warn(f"once/{name}", f"FLEET_CLOSE_ONCE names {name}, which is no enabled extension.")
        if not self._extensions:
            raise NotConfigured

    async def before_spider_closed(self, *, ends_run: bool) -> None:
        if ends_run:
            return
        for signal in (signals.spider_closed, signals.engine_stopped):
            for receiver in list(receivers(self.crawler, signal)):
                if any(getattr(receiver, "__self__", None) is one for one in self._extensions):
                    self.crawler.signals.disconnect(receiver, signal)
