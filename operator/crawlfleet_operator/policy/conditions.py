"""The conditions that `kubectl wait` and GitOps tools read.

To kstatus, `Reconciling` is progress and `Stalled` is failure. Exactly one of them and `Ready` holds.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from ..observed import Observed
from ..status import WAITING_FOR_NODE, Condition, Status, Trouble

_FINE = Trouble("AsExpected", "")
_ASLEEP = Trouble("RedisAsleep", "Redis is stopped until it is needed.")
_REDIS_RESTART = timedelta(minutes=2)  # As when its node is drained, or a replica takes over.


def conditions(
    status: Status,
    stall: Trouble | None,
    observed: Observed,
    deferred: Trouble | None,
    now: datetime,
    unrun: Trouble | None = None,
) -> tuple[Condition, ...]:
    unreadable = None if status.redis_asleep else observed.unreadable
    phase, has_failed = status.phase, status.phase == "Failed"
    usual = Trouble(status.reason or phase, status.message)
    is_stalled = has_failed or (stall is not None and not _passes_by_itself(stall, status, now))
    is_ready = not (has_failed or stall or phase in ("Pending", "Queued"))
    is_reconciling = not (is_ready or is_stalled)
    facts = {
        "Ready": (is_ready, stall or usual),
        "Reconciling": (is_reconciling, (stall or usual) if is_reconciling else None),
        "Finished": (status.has_ended, usual if status.has_ended else Trouble(phase, "")),
        "Complete": (phase == "Succeeded", Trouble(phase, "")),
        "Failed": (has_failed, usual if has_failed else None),
        "Stalled": (is_stalled, (stall or usual) if is_stalled else None),
        "Suspended": (phase == "Suspended", Trouble(phase, "")),
        "RedisReachable": (unreadable is None, unreadable or (_ASLEEP if status.redis_asleep else None)),
        "EditDeferred": (deferred is not None, deferred),
        "Outdated": (unrun is not None, unrun),
    }
    if status.store:
        facts["StoreReady"] = observed.store_fault is None, observed.store_fault
    return from_facts(facts, status.conditions, status.observed_generation, now)


def from_facts(
    facts: Mapping[str, tuple[bool, Trouble | None]],
    before: tuple[Condition, ...],
    generation: int,
    now: datetime,
) -> tuple[Condition, ...]:
    """`facts` says of each type whether it holds, and why. One that has not changed keeps its time."""
    since = {(old.type, old.status == "True"): old.last_transition_time for old in before}
    return tuple(
        Condition(
            kind, "True" if holds else "False", *(cause or _FINE), since.get((kind, holds), now), generation
        )
        for kind, (holds, cause) in facts.items()
    )


def _passes_by_itself(stall: Trouble, status: Status, now: datetime) -> bool:
    if stall.reason == "RedisUnreachable" and status.start_time:
        away = status.condition("RedisReachable", "False")
        return not away or now - away.last_transition_time < _REDIS_RESTART
    return stall.reason == WAITING_FOR_NODE
