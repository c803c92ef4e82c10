"""Moves queued requests to the store and back. Any worker may do so, because the leader may be of 0.1.0."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from scrapy.crawler import Crawler

from crawlfleet_frontier.errors import StateLost, Unreachable
from crawlfleet_frontier.messages import Reply, Sync
from crawlfleet_frontier.state import Outcome, State
from crawlfleet_handover import spilling
from crawlfleet_store.errors import StoreError

from ..interface import Feature, FleetContext
from ..runtime import eventloop
from ..runtime.errors import FatalError, publishable

logger = logging.getLogger(__name__)

_REFILL_SECONDS, _SPILL_SECONDS, _STANDBY_SECONDS = 0.05, 0.25, 1


class QueueSpill(Feature):
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._mover = fleet.dataset and spilling.Mover(
            fleet.run, fleet.dataset, describe=lambda error: publishable(str(error))
        )
        self._running = set[Callable[[State], bool]]()
        self._fault: str | None = None
        self._has_left = False

    def after_sync(self, message: Sync, reply: Reply) -> None:
        if mover := self._mover:
            self._start(mover.may_spill, lambda: mover.spill() or mover.sweep(), _SPILL_SECONDS)
            self._start(_has_backlog, mover.refill, _REFILL_SECONDS)
        elif reply.state.backlog:
            raise FatalError(
                "StoreMissing",
                "A part of the queue is in a store, and this worker has none. Give it the same store.",
            )

    async def finish(self, outcome: Outcome) -> Outcome:
        if dataset := self.fleet.dataset:
            with suppress(StoreError, Unreachable):  # The next run sweeps too.
                await eventloop.in_thread(partial(spilling.sweep, self.fleet.run, dataset, grace=0))
        return outcome

    async def leave(self) -> None:
        self._has_left = True
        if self._mover and self._mover.is_holder:
            with suppress(Unreachable, StateLost):
                await eventloop.in_thread(self._mover.release)

    def _start(self, is_due: Callable[[State], bool], step: Callable[[], bool], pause: float) -> None:
        if is_due not in self._running and self._goes_on(is_due):
            self._running.add(is_due)
            self.fleet.spawn(self._repeat(is_due, step, pause))

    def _goes_on(self, is_due: Callable[[State], bool]) -> bool:
        return is_due(self.fleet.state) and self.fleet.state.phase == "running" and not self._has_left

    async def _repeat(self, is_due: Callable[[State], bool], step: Callable[[], bool], pause: float) -> None:
        assert self._mover
        while self._goes_on(is_due):
            with suppress(Unreachable, StateLost):  # The sync loop deals with those.
                if await eventloop.in_thread(step):
                    continue
            if (fault := self._mover.fault) and fault != self._fault:
                logger.warning("Queued requests cannot move to or from the store, because %s", fault)
            self._fault = fault
            await eventloop.sleep(pause if self._mover.is_holder else _STANDBY_SECONDS)
        self._running.remove(is_due)


def _has_backlog(state: State) -> bool:
    return state.backlog > 0
