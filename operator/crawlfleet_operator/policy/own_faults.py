"""What the status says while the operator cannot finish a reconcile, and so cannot keep it true."""

from datetime import datetime

from msgspec.structs import replace

from ..status import Condition, Status

PATIENCE_SECONDS = 10  # A shorter fault is a restart of the API server, or the like.
_REASON = "OperatorFailed"
_LONGEST_CAUSE = 800


def with_fault(status: Status, cause: str, now: datetime) -> Status:
    """All else stays as it was last known, and the next reconcile that succeeds takes this away."""
    if (told := status.condition("Stalled", "True")) and told.reason == _REASON:
        return status  # A cause may be worded anew at each try.
    message = f"The operator cannot look after this Crawl, so its status is old: {cause[:_LONGEST_CAUSE]}"
    generation = max(status.observed_generation, 0)
    health = (
        Condition("Ready", "False", _REASON, message, now, generation),
        Condition("Reconciling", "False", _REASON, message, now, generation),
        Condition("Stalled", "True", _REASON, message, now, generation),
    )
    others = [one for one in status.conditions if one.type not in {new.type for new in health}]
    status = replace(status, conditions=(*health, *others))
    return (
        status if status.has_ended else replace(status, reason=_REASON, message=message, waiting_since=None)
    )
