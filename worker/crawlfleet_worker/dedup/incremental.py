"""Remembers the pages that gave items, so that later runs skip them."""

from math import inf

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlfleet_frontier.messages import Child, Sync
from crawlfleet_frontier.scripts import binary

from ..interface import MODIFIED, Feature, FleetContext, InFlight
from ..runtime.errors import FatalError
from ..serialization.requests import RequestCodec
from ..settings.options import Persistence, Positive, SettingsGroup


class _Options(SettingsGroup, frozen=True):
    fleet_incremental: bool = False
    fleet_revisit_after: Positive | None = None


class Incremental(Feature):
    runs_after = ("FailureList",)  # A page that failed is not remembered.

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        options = _Options.read(self.settings)
        if not options.fleet_incremental:
            raise NotConfigured
        if Persistence.read(self.settings).carries_over:
            raise FatalError(
                "InvalidSettings",
                "with SCHEDULER_PERSIST no listing page is fetched twice, so FLEET_INCREMENTAL would find "
                "nothing new. Set SCHEDULER_PERSIST to false.",
            )
        if not fleet.fingerprinter.filters:
            raise FatalError("InvalidSettings", "FLEET_INCREMENTAL needs a DUPEFILTER_CLASS that filters")
        self._codec = RequestCodec(self.spider)
        self._max_age = 1000 * (options.fleet_revisit_after or inf)
        self._has_dates = getattr(self.spider, "reads_sitemaps", False)

    def before_sync(self, message: Sync) -> None:
        message.incremental = True

    def on_child(self, inflight: InFlight, request: Request, child: Child) -> None:
        if child.fingerprint and not child.even_if_seen and not _is_start(request):
            child.max_age = self._max_age
            if self._has_dates:
                child.modified = request.meta.get(MODIFIED, 0)

    def on_page(self, inflight: InFlight) -> None:
        request, page, lease = inflight.request, inflight.page, inflight.commit.lease
        if page.items and request and lease and not (page.failure or inflight.is_local or _is_start(request)):
            fingerprinter = self.fleet.fingerprinter
            if not fingerprinter.is_by_url:  # Middlewares have changed its headers and `meta` since.
                request, _ = self._codec.decode(lease.payload)
            page.remember = binary(fingerprinter.identify(request))


def _is_start(request: Request) -> bool:
    """A redirect or a retry keeps the depth of the request that it replaces."""
    return not request.meta.get("depth")
