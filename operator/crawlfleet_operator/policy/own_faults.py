"""What the status says while the operator cannot finish a reconcile, and so cannot keep it true."""

from datetime import datetime

from msgspec.structs import replace

from ..status import Status, Trouble
from .conditions import from_facts

PATIENCE_SECONDS = 10  # A shorter fault is a restart of the API server, or the like.
_REASON = "OperatorFailed"
_LONGEST_CAUSE = 800


def with_fault(status: Status, cause: str, now: datetime) -> Status:
    """All else stays as it was last known, and the next reconcile that succeeds takes this away."""
    if (told := status.condition("Stalled", "True")) and told.reason == _REASON:
        return status  # A cause may be worded anew at each try.
    message = f"The operator cannot look after this Crawl, so its status is old: {cause[:_LONGEST_CAUSE]}"
    facts = {
        kind: (kind == "Stalled", Trouble(_REASON, message)) for kind in ("Ready", "Reconciling", "Stalled")
    }
    health = from_facts(facts, status.conditions, max(status.observed_generation, 0), now)
    others = [one for one in status.conditions if one.type not in facts]
    status = replace(status, conditions=(*health, *others))
    return (
        status if status.has_ended else replace(status, reason=_REASON, message=message, waiting_since=None)
    )
