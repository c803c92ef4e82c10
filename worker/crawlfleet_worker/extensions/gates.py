"""Fails a run whose items miss `FLEET_REQUIRED_FIELDS` or `FLEET_MAX_DROP`."""

from functools import partial
from textwrap import shorten

from scrapy.crawler import Crawler

from crawlfleet_frontier.completeness import shortfall_at_end
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover.fields import checks, tally
from crawlfleet_handover.fields.baseline import baseline_before
from crawlfleet_handover.fields.gates import GoodRun, verdict
from crawlfleet_store.errors import StoreError
from crawlfleet_store.fields import Checks
from crawlfleet_store.store import Store

from ..compat.components import components
from ..interface import Feature, FleetContext, Leadership, Unfinished
from ..runtime import eventloop
from ..runtime.errors import publishable
from ..runtime.retrying import call_redis
from ..serialization.item_keys import key_fields
from ..settings.classes import descends
from ..settings.gates import gates_of
from ..settings.options import Persistence
from ..settings.skipping_plugins import RESET_SETTINGS

_PAUSE_SECONDS = 1
_ROOM_BESIDE_ADVICE = 700  # A Crawl's status keeps only the start of a long message.


class FieldGates(Feature):
    runs_after = ("OutcomeChecks", "SingleWorker", "Start", "UncalledStartRequests")  # Theirs are causes.
    runs_before = ("Export",)  # The feeds of a run that fails must not replace good ones.

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._gates, self._key = gates_of(self.settings), tuple(key_fields(self.settings))
        if self._gates.max_drop is not None and not fleet.dataset:
            fleet.warn(
                "no baseline",
                "FLEET_MAX_DROP is not checked, because it needs a store that has the earlier runs. "
                "Give the crawl one, with spec.store, --store or FLEET_STORE.",
            )

    async def lead(self, leadership: Leadership) -> None:
        if self._key:  # For a run that is read while under way, or is ended by force.
            await call_redis(partial(checks.write, self.fleet.run, Checks(self._key)))

    async def finish(self, outcome: Outcome) -> Outcome:
        run, state = self.fleet.run, self.fleet.state
        is_good = not shortfall_at_end(state, outcome)
        is_whole = is_good and not state.is_incremental
        baseline = await self._baseline(is_whole) if is_good else []
        summary = await call_redis(partial(tally.read, run))
        violations = tuple(self._gates.judge(summary, baseline, is_whole=is_whole))
        if summary.uncounted and (self._gates.required or baseline):
            self.fleet.warn(
                "uncounted items",
                f"The gates have not seen the fields of {summary.uncounted:,} items, which workers of an "
                "earlier release stored.",
            )
        made = Checks(
            self._key,
            baseline=tuple(one.number for one in reversed(baseline)),
            violations=violations,
            acceptable=is_good and bool(violations),
        )
        await call_redis(partial(checks.write, run, made))
        if not violations:
            return outcome
        reason, message = verdict(violations)
        if summary.items and (way_out := self._way_to_fetch_again()):
            message = (
                f"{shorten(message, _ROOM_BESIDE_ADVICE, placeholder=' ...')} Later runs with this Redis "
                "skip these pages, even once the spider is repaired. "
                f"To get them, run once with {way_out}."
            )
        if outcome.succeeded and outcome.reason != "finished":
            message += f" The run closed with the reason {outcome.reason}."
        if outcome.succeeded:
            return Outcome(False, reason, f"{message} {outcome.message}".strip())
        return Outcome(False, outcome.reason, f"{outcome.message} {message}".strip())

    def _way_to_fetch_again(self) -> str | None:
        """If the crawl remembers pages. It does so in their commits, long before the gates are judged."""
        if self.settings.getbool("FLEET_INCREMENTAL"):
            return "FLEET_INCREMENTAL set to false"
        if Persistence.read(self.settings).carries_over:
            return "SCHEDULER_FLUSH_ON_START set to true"
        used = [type(one) for one in components(self.crawler)]
        resets = (name for path, name in RESET_SETTINGS.items() if any(descends(one, path) for one in used))
        return " and ".join(f"{name} set to true" for name in resets) or None

    async def _baseline(self, is_whole: bool) -> list[GoodRun]:
        if self._gates.max_drop is None or not self.fleet.dataset:
            return []
        found = await self._read_baseline()
        if self.fleet.run.number > 1 and not any(not (is_whole and one.incremental) for one in found):
            what = "the number of items" if found else "anything"
            self.fleet.warn(
                "no baseline", f"FLEET_MAX_DROP has no earlier good run with which to compare {what}."
            )
        return found

    async def _read_baseline(self) -> list[GoodRun]:
        """Waits for a store that is away, as the seal would."""
        fleet, dataset = self.fleet, self.fleet.dataset
        assert dataset

        def warn(message: str) -> None:
            fleet.warn("damaged baseline", publishable(message))

        read = partial(baseline_before, Store(dataset.objects), dataset.crawl, dataset.number, warn)
        try:
            while fleet.is_leader and not fleet.is_quitting:
                try:
                    return await eventloop.in_thread(read)
                except StoreError as error:
                    fleet.note_activity(publishable(f"FLEET_MAX_DROP waits for the earlier runs: {error}."))
                    await eventloop.sleep(_PAUSE_SECONDS)
            raise Unfinished
        finally:
            fleet.note_activity(None)
