"""What is worth an Event."""

from typing import NamedTuple

from crawlfleet_frontier.ending import FORCED_REASONS

from ..status import STORE_STARTING, WAITING_FOR_NODE, Status
from .turns import QUEUED

_QUIET = ("", "Starting", "Restoring", QUEUED, STORE_STARTING)
_TOLD_ONCE = ("Notice", "Unschedulable", WAITING_FOR_NODE)  # Their messages keep changing.
_NOTHING_RESTORED = (
    "The Crawl has come from a backup, and has found no run. If it had any, they did not come back with "
    "its volume or its store. It starts from run 1."
)


class Event(NamedTuple):
    reason: str
    message: str
    is_warning: bool = False


def of_change(before: Status, after: Status) -> list[Event]:
    events = []
    if before.restoring and not after.restoring and after.run:
        events.append(Event("Restored", f"The Crawl has found its runs, up to run {after.run}."))
    elif before.restoring and not after.restoring:
        events.append(Event("NothingRestored", _NOTHING_RESTORED, is_warning=True))
    elif after.inherited is not None:
        events += _of_turn(before, after)
    elif after.run != before.run and not after.has_ended:
        events.append(Event("RunStarted", f"Run {after.run} has started."))
    if after.desired_workers != before.desired_workers:
        events.append(Event("Scaled", f"Workers: from {before.desired_workers} to {after.desired_workers}."))
    if after.has_ended and not before.has_ended and after.run == before.run:
        counts = f"{after.pages} pages, {after.items} items and {after.failures} failures"
        message = f"Run {after.run} ended ({after.reason}) with {counts}. {after.message}"
        events.append(Event(after.phase, message.strip(), after.phase == "Failed"))
        if after.reason in FORCED_REASONS:
            message = "The run was ended without its workers. Until the next, `crawlfleet retry` reopens it."
            events.append(Event(after.reason, message, is_warning=True))
    elif after.reason not in _QUIET and (after.reason, after.message) != (before.reason, before.message):
        is_news = after.reason != before.reason or after.reason not in _TOLD_ONCE
        if is_news and not after.has_ended and not after.waiting_since and after.phase != "Finishing":
            events.append(Event(after.reason, after.message, after.reason != WAITING_FOR_NODE))
    fault = after.store_fault
    if (
        fault
        and fault != before.store_fault
        and fault.reason not in (*_QUIET, *(one.reason for one in events))
    ):
        events.append(Event(*fault, is_warning=True))
    if after.redis_repair and after.redis_repair != before.redis_repair:
        events.append(Event("RedisRepaired", after.redis_repair, is_warning=True))
    if (after.phase == "Suspended") != (before.phase == "Suspended"):
        reason = "Suspended" if after.phase == "Suspended" else "Resumed"
        events.append(Event(reason, f"The crawl is {reason.lower()}."))
    if (unrun := after.condition("Outdated", "True")) and not before.condition("Outdated", "True"):
        events.append(Event(unrun.reason, unrun.message))
    return events


def _of_turn(before: Status, after: Status) -> list[Event]:
    if after.has_turn and not before.has_turn:
        if after.start_time:
            return [Event("RunContinued", f"Run {after.run} has a place again.")]
        return [Event("RunStarted", "The run has been given a place, and has started.")]
    if before.has_turn and after.turn and after.turn.gave_way:
        cause = f" It was held up by {before.reason}." if before.reason else ""
        return [Event("GaveWay", f"Run {after.run} gives its place to a waiting run.{cause}", bool(cause))]
    return []
