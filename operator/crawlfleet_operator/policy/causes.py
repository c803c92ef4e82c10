"""What holds a run up. Of several causes, the one that comes first in the chain is named."""

from crawlfleet_frontier.memory_use import full_message

from .. import redis_volume
from ..crawl import Spec
from ..observed import Observed
from ..status import STORE_STARTING, Status, Trouble

STARTING = Trouble("Starting", "Waiting for Redis and the first worker.")
_RESTORING = Trouble("Restoring", "The Crawl has come from a backup, and is looking for its runs.")


def stall(spec: Spec, status: Status, observed: Observed) -> Trouble | None:
    """What stops all progress."""
    state, pods = observed.state, observed.pods
    if trouble := observed.queue.trouble or observed.blocker or observed.refusal:
        return trouble
    if status.phase == "Queued":
        return None
    if (fault := observed.store_fault) and _waits_for_store(status, observed):
        return None if fault.reason == STORE_STARTING else fault
    if observed.disk_fault:
        return _disk_full(spec, observed)
    if unreadable := observed.unreadable:
        is_waking = status.has_turn and status.phase == "Pending"
        is_starting = not spec.redis.url_from and (is_waking or not status.start_time)
        return pods.redis_trouble or (None if is_starting else unreadable)
    if not state or not status.desired_workers:
        return None
    if state.full and not observed.rate:  # Pages that free memory are still committed.
        return _memory_full(spec, status)
    return None if state.workers and pods.running and not state.error else worker_fault(observed)


def _waits_for_store(status: Status, observed: Observed) -> bool:
    if state := observed.state:
        is_stuck = state.full or 0 < state.backlog == state.queued + state.leased
        return not state.store or state.phase == "done" or (is_stuck and not observed.rate)
    return status.awaits_store or not status.run


def _memory_full(spec: Spec, status: Status) -> Trouble:
    limit = "its maxmemory" if spec.redis.url_from else f"redis.memory ({spec.redis.memory})"
    return Trouble("RedisFull", full_message(limit, status.redis_memory))


def _disk_full(spec: Spec, observed: Observed) -> Trouble:
    size = redis_volume.size(spec.redis, observed.own_redis)
    remedy = "make room there" if spec.redis.url_from else f"raise redis.storage ({size})"
    return Trouble("RedisDiskFull", f"{observed.disk_fault}. Nothing is lost: {remedy}, and the run goes on.")


def worker_fault(observed: Observed) -> Trouble | None:
    """What is wrong with some of the workers."""
    trouble, error = observed.pods.worker_trouble, observed.state and observed.state.error
    if error and (not trouble or trouble.reason == "CrashLoopBackOff"):
        return Trouble(error.reason, error.message)
    return trouble or observed.pods.unschedulable


def notice(status: Status, observed: Observed) -> Trouble | None:
    """What is worth knowing of a run that goes on."""
    if status.desired_workers and (trouble := worker_fault(observed)):
        return trouble
    if observed.store_fault:
        return observed.store_fault
    if observed.state and observed.state.notice:
        return Trouble("Notice", observed.state.notice)
    if status.restoring:
        return _RESTORING
    return STARTING if status.phase == "Pending" else None
