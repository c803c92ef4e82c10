"""From a Crawl and what was observed to its next status, which the children then follow."""

import dataclasses
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from crawlfleet_frontier.state import Outcome
from crawlfleet_frontier.waits import HOST_BACKOFF

from .. import scaling
from ..crawl import Spec
from ..observed import Observed, StoreTask
from ..resource import Crawl
from ..status import STORE_STARTING, Status, Trouble
from . import (
    advice,
    causes,
    deadline,
    events,
    outdated,
    pinning,
    progress,
    restoring,
    runs,
    schedule,
    sealing,
    sleep,
    store_pinning,
    store_tasks,
    turns,
)
from .conditions import conditions
from .events import Event

_LONGEST_MESSAGE = 1000
_WAKING = Trouble("RedisWaking", "Redis has been asleep, and is starting.")


class Plan(NamedTuple):
    status: Status
    events: list[Event]
    surplus_since: float | None  # A restart that loses it only keeps spare workers a little longer.
    ending: Outcome | None  # With which Redis is to end the run that the Crawl's status had.
    store_task: StoreTask | None


def decide(crawl: Crawl, observed: Observed, surplus_since: float | None, now: datetime) -> Plan:
    spec = crawl.spec
    observed = dataclasses.replace(observed, store_fault=store_tasks.fault(crawl, observed))
    status = progress.of_run(spec, crawl.status, observed, now)
    status = deadline.enforced(crawl, deadline.with_clock(status, now), observed, now)
    status = store_tasks.with_result(crawl, status, observed)
    status = runs.with_history(sealing.with_seal(crawl.status, status, observed))
    status = restoring.with_found_runs(spec, store_pinning.pinned(crawl, status, observed), observed)
    ending = Outcome(False, status.reason, status.message) if status.is_ending_unrecorded else None
    noted = []

    timetable = schedule.read(spec, status, now)
    for time in timetable.skipped:
        message = f"The run due at {time:%Y-%m-%d %H:%M:%S} UTC is skipped: run {status.run} had not ended."
        noted.append(Event("RunSkipped", message, is_warning=True))
    before = crawl.status
    is_free = status.is_between_runs and not before.restoring
    is_new = is_free and (timetable.is_due or _is_requested(spec, status, observed))
    if is_new:
        noted += events.of_change(before, status)
        before, status = status, deadline.with_clock(runs.next_run(spec, status), now)
        observed = observed.without_run()
        status = store_pinning.pinned(crawl, status, observed)
    status = turns.with_turn(crawl, status, observed, now, is_new=is_new)
    status = sleep.with_sleep(crawl, status, observed, now)
    if crawl.status.redis_asleep and not status.redis_asleep:
        observed = dataclasses.replace(observed, unreadable=_WAKING)
    if (status.store and status.store.place) != observed.store.place:
        observed = dataclasses.replace(observed, store_fault=None)
    status = replace(
        status,
        observed_generation=crawl.metadata.generation,
        requested_run=min(status.requested_run, spec.run),  # Applying the manifest again may lower it.
        schedule=timetable.schedule,
        next_schedule_time=timetable.next_time,
        redis_repair=observed.own_redis.repair or status.redis_repair,
        pinned=pinning.pinned(crawl, before if before.has_ended else status, observed),
    )
    status = pinning.with_code_version(status)

    scale, limited_by = _scale(spec, status, observed, surplus_since, now)
    workers = min(observed.pods.running, scale.workers)
    status = replace(status, workers=workers, desired_workers=scale.workers, limited_by=limited_by)
    status = _explained(spec, status, observed, timetable.trouble, now)
    noted += events.of_change(before, status)
    noted += advice.of_spec(crawl, status, observed)
    return Plan(status, noted, scale.surplus_since, ending, store_tasks.owed(crawl, status, observed))


def _is_requested(spec: Spec, status: Status, observed: Observed) -> bool:
    """A first run waits for the store's first answer, which tells what its number is."""
    is_unanswered = not observed.store_fault or observed.store_fault.reason == STORE_STARTING
    if not status.run and status.store and not status.store.owner and is_unanswered:
        return False
    return runs.is_requested(spec, status)


def _scale(
    spec: Spec, status: Status, observed: Observed, surplus_since: float | None, now: datetime
) -> tuple[scaling.Scale, str]:
    limits, state = spec.workers, observed.state
    if status.is_between_runs or status.phase == "Suspended" or observed.blocker:
        return scaling.Scale(), ""
    if spec.project and not status.has_turn:
        return scaling.Scale(), ""
    if status.store and (observed.is_state_lost or (state and (state.outcome or not state.store))):
        return scaling.Scale(), ""  # The run is over, or has no dataset yet.
    if state is None and not status.start_time and (observed.pods.redis_trouble or observed.refusal):
        return scaling.Scale(), ""  # A worker would only wait, and might hold the quota that Redis lacks.
    if state is None:  # The count holds. With no store, the first worker starts beside Redis.
        least = 0 if status.start_time or spec.suspend or status.store else max(1, limits.min)
        return scaling.Scale(min(max(status.desired_workers, least), limits.max)), status.limited_by
    need = scaling.need(limits, state, continuous=spec.continuous)
    # More pods would only fail too, or find no room for what they fetch.
    wanted = min(need.workers, max(1, status.desired_workers)) if state.error or state.full else need.workers
    current = scaling.Scale(status.desired_workers, surplus_since)
    scale = scaling.rescale(current, wanted, most=limits.max, now=now.timestamp())
    if observed.wait and observed.wait.reason == HOST_BACKOFF:
        return scale, "host limits"
    return scale, "unschedulable pods" if observed.pods.unschedulable else need.bound


def _explained(
    spec: Spec, status: Status, observed: Observed, invalid: Trouble | None, now: datetime
) -> Status:
    deferred = store_pinning.DEFERRED if store_pinning.is_deferred(spec, status) else None
    deferred = pinning.DEFERRED if pinning.is_deferred(spec, status, observed) else deferred
    stall = invalid if status.has_ended else invalid or causes.stall(spec, status, observed)
    stall = stall and Trouble(stall.reason, stall.message[:_LONGEST_MESSAGE])
    status = replace(status, waiting_since=None)
    if not status.has_ended:
        cause = stall or turns.notice(status) or causes.notice(status, observed) or deferred
        if not cause and (wait := observed.wait):
            cause, status = Trouble(wait.reason, wait.message), replace(status, waiting_since=wait.since)
        reason, message = cause or ("", "")
        status = replace(status, reason=reason, message=message[:_LONGEST_MESSAGE])
    status, unrun = outdated.checked(spec, status, observed)
    return replace(status, conditions=conditions(status, stall, observed, deferred, now, unrun))
