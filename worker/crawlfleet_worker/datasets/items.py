"""Has the leader move the run's items to its dataset, and seal that as the last step of the run."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from twisted.internet.defer import DeferredLock

from crawlfleet_frontier import store_marks
from crawlfleet_frontier.cursor import CursorLost
from crawlfleet_frontier.errors import StateLost, Unreachable
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover import sealing
from crawlfleet_handover.copying import HandOver
from crawlfleet_store.errors import Conflict, StoreError
from crawlfleet_store.store import Store

from ..interface import EVERY_OTHER, Feature, FleetContext, Leadership, Unfinished
from ..runtime import eventloop
from ..runtime.errors import publishable
from ..runtime.retrying import call_redis

logger = logging.getLogger(__name__)

_POLL_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 5


class DatasetItems(Feature):
    runs_after = EVERY_OTHER  # The seal holds the outcome, the stats and the warnings.
    runs_before = ("ClosingSummary", "Webhook")  # Whoever is told of the end can read the dataset.

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        if not fleet.dataset:
            raise NotConfigured
        self._dataset, self._in_turn = fleet.dataset, DeferredLock()
        self._hand_over: HandOver | None = None
        self._outcome: Outcome | None = None  # Set on the leader that ends the run.
        self._final_items, self._pause = 0, _POLL_SECONDS

    def on_rollback(self) -> None:
        self._outcome = None

    async def lead(self, leadership: Leadership) -> None:
        self._outcome = None
        await self._seal_earlier_runs()
        while leadership.holds and not self._outcome:
            if not await self._attempt(self._follow):
                await eventloop.sleep(self._pause)

    async def finish(self, outcome: Outcome) -> Outcome:
        while (has_more := await self._attempt(partial(HandOver.step, flush=True))) is not False:
            if not self.fleet.is_leader or self.fleet.is_quitting:
                raise Unfinished
            if has_more is None:
                await eventloop.sleep(self._pause)
        assert self._hand_over
        manifest = self._hand_over.manifest
        archive_loss = manifest.archive.loss if manifest.archive else None
        for reason, loss in (
            ("DatasetIncomplete", sealing.loss_in(manifest)),
            ("ArchiveIncomplete", archive_loss),
        ):
            if loss:
                message = f"{loss[0].upper()}{loss[1:]}. {outcome.message}".strip()
                outcome = Outcome(False, reason if outcome.succeeded else outcome.reason, message)
        self._outcome, self._final_items = outcome, self._hand_over.cursor.items
        return outcome

    async def leave(self) -> None:
        """If the worker must quit first, the run ends unsealed, for the operator or the next run to seal."""
        while self._outcome and self.fleet.is_leader and await self._attempt(self._seal) is None:
            if self.fleet.is_quitting:
                return
            await eventloop.sleep(self._pause)

    def _follow(self, hand_over: HandOver) -> bool:
        """After a fault even a small segment is stored, to learn whether the fault has passed."""
        return not self._outcome and hand_over.step(flush=bool(self.fleet.state.store_fault))

    def _seal(self, hand_over: HandOver) -> bool:
        hand_over.cursor.refresh()
        is_behind = (
            hand_over.cursor.items < self._final_items or hand_over.run.snapshot().state.phase == "running"
        )
        if not self._outcome or is_behind:  # Redis has forgotten that the run came to its end.
            return False
        sealing.seal(hand_over, self._outcome)
        store_marks.note_sealed(self.fleet.run, leader=self.fleet.worker_name)
        return True

    async def _attempt(self, action: Callable[[HandOver], bool]) -> bool | None:
        """None if it failed. Whatever is wrong with the store is waited out, and the run's status says so."""
        await eventloop.wait(self._in_turn.acquire())
        try:
            result = await eventloop.in_thread(partial(self._act, action))
            if self.fleet.state.store_fault:
                self.fleet.sync.soon()
            return result
        except (Conflict, CursorLost, Unreachable):
            self._hand_over = None
        except StoreError as error:
            self._hand_over, self._pause = None, min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            if (fault := publishable(str(error))) != self.fleet.state.store_fault:
                logger.warning("Items wait in Redis, because %s", fault)
                await call_redis(partial(store_marks.note, self.fleet.run, self._dataset.objects.url, fault))
                self.fleet.sync.soon()
        finally:
            self._in_turn.release()
        return None

    def _act(self, action: Callable[[HandOver], bool]) -> bool:
        run, state = self.fleet.run, self.fleet.state
        self._hand_over = self._hand_over or HandOver(run, self._dataset, self.fleet.worker_name)
        result, self._pause = action(self._hand_over), _POLL_SECONDS
        if (state.store_fault or not state.store) and not self._hand_over.has_draft:
            store_marks.note(run, self._dataset.objects.url)
        return result

    async def _seal_earlier_runs(self) -> None:
        """Those that were ended by force, or before the crawl had a store. An operator does it first."""
        run, store = self.fleet.run, Store(self._dataset.objects)
        for earlier in await call_redis(partial(sealing.unsealed, run.client, run.crawl)):
            if earlier.number < run.number:
                dataset = store.dataset(self._dataset.crawl, earlier.number)
                try:
                    with suppress(StateLost):  # It has given way.
                        await call_redis(partial(sealing.seal_ended, earlier, dataset))
                except StoreError as error:
                    self.fleet.warn(
                        f"unsealed {earlier.number}", f"Run {earlier.number} stays in Redis: {error}."
                    )
