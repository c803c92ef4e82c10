"""What the operator has yet to do in a Crawl's store, and what its answer means for the status."""

from zlib import crc32

from msgspec.structs import replace

from .. import names
from ..observed import Observed, StoreResult, StoreTask
from ..resource import Crawl
from ..status import STORE_STARTING, Status, Trouble
from . import runs


def owed(crawl: Crawl, status: Status, observed: Observed) -> StoreTask | None:
    store, state = status.store, observed.state
    if not store or status.is_ending_unrecorded:
        return None
    wanted = crawl.spec.store
    task = StoreTask(
        kind="settle",
        place=store.place,
        run=status.run,
        checks=store.owner != crawl.metadata.uid,
        needs_redis=bool(status.run) and not status.redis_asleep,
        keep_runs=wanted.keep_runs if wanted and wanted.place == store.place else None,
        occasion=_occasion(crawl),
    )
    if _is_over(status, observed):
        return task if store.settled != task.occasion else None
    if crawl.spec.project and not status.has_turn:
        return None
    if status.awaits_store:
        return replace(task, kind="prepare", checks=True)
    is_due = state and (not state.store or store.code_version != status.code_version)
    return replace(task, kind="attach", code_version=status.code_version) if is_due else None


def fault(crawl: Crawl, observed: Observed) -> Trouble | None:
    """What is wrong with the store of the Crawl's last status. One that is known stands until a new try."""
    status, state, result = crawl.status, observed.state, observed.store_result
    task = owed(crawl, status, observed)
    if trouble := observed.store.trouble:
        is_at_rest = status.is_between_runs and not task
        return None if trouble.reason == STORE_STARTING and is_at_rest else trouble
    if result and result.task == task:
        return result.trouble
    if task or status.is_ending_unrecorded:
        return status.store_fault
    if state and not state.outcome and (cause := state.store_fault or state.spill_fault):
        return Trouble("StoreUnavailable", cause)
    return None


def with_result(crawl: Crawl, status: Status, observed: Observed) -> Status:
    result = observed.store_result
    if result and not result.trouble and result.task == owed(crawl, status, observed):
        status = _accepted(crawl, status, observed, result)
    if status.store and (observed.unsealed_runs or not _is_over(status, observed)):
        return replace(status, store=replace(status.store, settled=""))
    return status


def _accepted(crawl: Crawl, status: Status, observed: Observed, result: StoreResult) -> Status:
    assert status.store
    store, kind = replace(status.store, owner=crawl.metadata.uid), result.task.kind
    if kind == "attach":
        return replace(status, store=replace(store, code_version=result.task.code_version))
    if status.awaits_store:
        status = replace(status, run=max(status.run, result.highest + 1))
    status = runs.following(status, result.sealed)
    if kind == "prepare":
        return replace(status, store=replace(store, checked_run=status.run))
    if not observed.state and not status.awaits_store and not runs.is_requested(crawl.spec, status):
        status = runs.caught_up(status, result.sealed)
    return replace(status, store=replace(store, settled=result.task.occasion))


def _is_over(status: Status, observed: Observed) -> bool:
    if observed.state:
        return observed.state.outcome is not None
    return status.is_between_runs or (observed.is_state_lost and status.start_time is not None)


def _occasion(crawl: Crawl) -> str:
    """A change of either has the store pruned and listed again."""
    keep_runs = crawl.spec.store and crawl.spec.store.keep_runs
    return f"{crc32(f'{keep_runs} {crawl.metadata.annotations.get(names.WAKE_ANNOTATION)}'.encode()):08x}"
