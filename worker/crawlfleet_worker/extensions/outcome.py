"""Whether a run that has ended did its job."""

from functools import partial
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace
from scrapy.crawler import Crawler

from crawlfleet_frontier import failures
from crawlfleet_frontier.messages import Reply, Sync
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import Outcome, State
from crawlfleet_frontier.summary import Summary, total

from ..interface import UNREADABLE, Feature, FleetContext
from ..runtime.retrying import call_redis
from ..settings.options import Count, SettingsGroup

# Some spiders give no items by design, or find nothing new. A few bad pages must not fail their runs.
_BAD_SHARE_WITHOUT_ITEMS = 0.1


class Expectations(SettingsGroup, frozen=True):
    fleet_min_items: Count | None = None  # 0 says that a run needs no items.
    fleet_max_failure_ratio: Annotated[float, Meta(ge=0, le=1)] = 1


def judge(state: State, summary: Summary, expected: Expectations) -> Outcome | None:
    """None where nothing speaks against the run."""
    last_failure = f" The last failure: {state.last_failure}" if state.failures else ""
    if not state.good_pages and not state.items and not state.skipped:
        ignored = "".join(f" A request was ignored: {one.name}." for one in summary.ignored_requests[:1])
        stopped = " The run was stopped before its first one." if state.cancelled else ""
        cause = last_failure or ignored or stopped or " The spider asked for none."
        return Outcome(False, "NothingFetched", f"No page was crawled.{cause}")
    if state.reason == "closespider_errorcount":
        return Outcome(False, state.reason, f"The spider raised CLOSESPIDER_ERRORCOUNT errors.{last_failure}")
    if state.items < (expected.fleet_min_items or 0):
        return Outcome(
            False, "TooFewItems", f"{state.items} items; FLEET_MIN_ITEMS is {expected.fleet_min_items}."
        )
    tried, most = state.good_pages + state.failures, expected.fleet_max_failure_ratio
    if state.failures > most * tried:
        message = f"{state.failures} of {tried} requests failed; FLEET_MAX_FAILURE_RATIO is {most:g}."
        return Outcome(False, "TooManyFailures", message + last_failure)
    if expected.fleet_min_items is None and _lost_every_item(state, summary):
        return Outcome(False, "NoItems", f"No item was scraped. {shortfall(state, summary)}")
    return None


def shortfall(state: State, summary: Summary) -> str:
    """What keeps the items from being all that the spider could have given, or nothing."""
    of_all, sentences = f"of {state.good_pages + state.failures:,} requests", []
    if summary.refused:
        first = "".join(f", as by {one.name} with {one.message}" for one in summary.blocked_hosts[:1])
        sentences.append(f"{summary.refused:,} {of_all} met a refusal{first}.")
    if summary.dropped_items and not state.items:
        sentences.append(f"The pipelines dropped every item, {total(summary.dropped_items):,} in all.")
    if (state.failures or summary.refused) and state.pages > state.good_pages + state.failures:
        sentences.append("A request that `retry` has repeated counts as a page each time.")
    if state.failures:
        sentences.append(f"{state.failures:,} {of_all} failed. The last failure: {state.last_failure}")
    return " ".join(sentences)


def _lost_every_item(state: State, summary: Summary) -> bool:
    if state.items or state.duplicate_items:
        return False
    if state.failures and summary.exceptions:
        return True
    bad, known = state.failures + summary.refused, state.good_pages + state.failures + state.skipped
    return bad >= _BAD_SHARE_WITHOUT_ITEMS * known and not summary.dropped_items


def _first_unreadable(run: Run) -> failures.ListedFailure | None:
    return next((one for one in failures.read(run) if one.reason.startswith(UNREADABLE)), None)


class OutcomeChecks(Feature):
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._expected = Expectations.read(self.settings)
        self._closed_while_full = False

    def after_sync(self, message: Sync, reply: Reply) -> None:
        self._closed_while_full = reply.state.phase != "running" and (
            self._closed_while_full or reply.state.full
        )

    async def finish(self, outcome: Outcome) -> Outcome:
        state = self.fleet.state
        if state.reason == "finished" and state.queued:
            self.fleet.warn(
                "left in the queue",
                f"The run finished with requests that it never fetched: {state.queued:,}. A timer or a "
                "signal handler may have made them as it closed. SCHEDULER_IDLE_BEFORE_CLOSE waits longer.",
            )
            await self.fleet.sync.now()  # The summary is to have the warning.
        if self._closed_while_full and (state.reason or "").startswith("closespider_timeout"):
            message = "Its time ran out while Redis was full, so the items of fetched pages may be missing."
            return Outcome(False, "RedisFull", message)
        summary = await self.fleet.read_summary()
        # The summary's counts outlast a `retry`, so the failure list decides.
        if summary.exceptions and (lost := await call_redis(partial(_first_unreadable, self.fleet.run))):
            message = (
                "The queue held requests that this code cannot read, as after a callback is renamed. Put the "
                f"code right and run `crawlfleet retry`. The first: {lost.reason}"
            )
            return Outcome(False, "UnreadableRequests", message)
        remark = f"{outcome.message} {shortfall(state, summary)}".strip()
        return judge(state, summary, self._expected) or replace(outcome, message=remark)
