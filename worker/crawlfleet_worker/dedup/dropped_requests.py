"""Sends `request_dropped` for a repeat that only Redis knew of. The engine sends it for the others."""

from contextlib import suppress
from functools import partial

from scrapy import Request, signals
from scrapy.crawler import Crawler

from crawlfleet_frontier import dropped
from crawlfleet_frontier.messages import Child, Reply, Sync

from ..compat.signals import receivers
from ..interface import Feature, FleetContext, InFlight
from ..runtime.retrying import call_redis
from ..serialization.requests import RequestCodec


class DroppedRequests(Feature):
    runs_before = ("RunStats",)  # A receiver may count them in a stat.

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._codec, self._is_heard, self._is_sending = RequestCodec(self.spider), False, False
        crawler.signals.connect(self._look_for_receivers, signals.engine_started)
        self._look_for_receivers()

    def on_child(self, parent: InFlight, request: Request, child: Child) -> None:
        child.report_drop = self._is_heard

    def after_sync(self, message: Sync, reply: Reply) -> None:
        self._look_for_receivers()
        # What a receiver notes on a worker that only stands by would be missing from the leader's memory.
        stands_by = reply.state.single_worker and reply.state.leader != self.fleet.worker_name
        if reply.state.dropped and not self._is_sending and not stands_by:
            self._is_sending = True
            self.fleet.spawn(self._send_all())

    async def on_drained(self) -> None:
        while self._is_sending:
            await self.fleet.sync.now()

    def _look_for_receivers(self) -> None:
        """One may be connected at any time."""
        self._is_heard = any(True for _ in receivers(self.crawler, signals.request_dropped))

    async def _send_all(self) -> None:
        while payloads := await call_redis(partial(dropped.take, self.fleet.run)):
            for payload in payloads:
                with suppress(Exception):  # Its twin in the queue is listed as unreadable.
                    request, _ = self._codec.decode(payload)
                    self.crawler.signals.send_catch_log(
                        signals.request_dropped, request=request, spider=self.spider
                    )
        self._is_sending = False
