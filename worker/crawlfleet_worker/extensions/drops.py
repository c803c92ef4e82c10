"""Refuses the requests that `crawlfleet drop` has named: new ones, and any that the queue still held."""

from scrapy import Request
from scrapy.crawler import Crawler

from crawlfleet_frontier.messages import Reply, Sync
from crawlfleet_frontier.state import Drop
from crawlfleet_frontier.url_patterns import Matcher, matcher, shown

from ..interface import Feature, FleetContext, InFlight


class Drops(Feature):
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._known: dict[str, Drop] = {}
        self._lost: dict[str, Drop] = {}  # By a Redis that came back behind.
        self._matchers: dict[str, Matcher] = {}

    def before_sync(self, message: Sync) -> None:
        message.drops = self._lost

    def after_sync(self, message: Sync, reply: Reply) -> None:
        stored = reply.state.drops
        self._lost = {
            pattern: drop
            for pattern, drop in self._known.items()
            if pattern not in stored or stored[pattern].changed_at < drop.changed_at
        }
        self._known, before = stored | self._lost, self._matchers
        self._matchers = {pattern: matcher(pattern) for pattern, drop in self._known.items() if drop.in_force}
        if self._matchers.keys() - before.keys():  # They are refused when they are leased again.
            self.fleet.requests.give_back(self._is_unwanted)
        if self._lost:
            self.fleet.sync.soon()

    def admits(self, source: InFlight, request: Request) -> bool:
        if pattern := self._matchers and self._pattern_of(request):
            source.page.refused_by[pattern] = source.page.refused_by.get(pattern, 0) + 1
        return not pattern

    def _is_unwanted(self, inflight: InFlight) -> bool:
        return bool(inflight.request and not inflight.is_local and self._pattern_of(inflight.request))

    def _pattern_of(self, request: Request) -> str | None:
        url = shown(request.url)
        return next((pattern for pattern, matches in self._matchers.items() if matches(url)), None)
