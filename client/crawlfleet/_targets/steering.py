"""Push, retry and stop, for any target. `report` takes each line that tells what was done."""

from crawlfleet_frontier import ending, failures, pushing
from crawlfleet_frontier.errors import Full, Unreachable
from crawlfleet_frontier.run import MAX_SEED_BYTES, Run
from crawlfleet_handover.sealing import unseal
from crawlfleet_store.errors import StoreError

from .._errors import Error
from .._records import RunInfo
from .._wording import Notify, counted
from .base import Target


def push(target: Target, seeds: list[str]) -> int:
    encoded = [seed.encode(errors="surrogateescape") for seed in seeds]
    if len(longest := max(encoded, key=len, default=b"")) > MAX_SEED_BYTES:
        raise Error(f"{longest[:60]!r}... is over {MAX_SEED_BYTES >> 10} KB, the limit. Nothing was added.")
    if number := target.resting_run():
        raise _has_ended(target, number)
    run, added = target.run(), 0
    if run.snapshot().state.phase != "running":
        raise _has_ended(target, run.number)
    try:
        for count in pushing.paced(run, encoded, target.wake):
            added += count
    except (Full, Unreachable) as error:
        raise Error(f"{error}. The first {added:,} of {len(encoded):,} were added.") from None
    finally:
        target.wake()
    return added


def can_retry(run: RunInfo) -> bool:
    return bool(run.started_at and (run.failures or run.reason in ending.FORCED_REASONS))


def retry(target: Target, report: Notify, notify: Notify) -> int:
    """Returns how many failures it queued."""
    if not (run := target.run_to_retry()):
        report("Queued 0 failures again")
        return 0
    was_forced = (before := run.snapshot().state).forced
    if (count := failures.retry(run)) or was_forced:
        if before.is_sealed:
            _unseal(target, run, notify)
        target.reopened(run)
    report(f"Queued {counted(count, 'failure')} again")
    if was_forced:
        report(f"Reopened run {run.number}, for workers to finish it")
    if left := run.snapshot().state.set_aside:
        notify(
            f"The run was stopped, so the {counted(left, 'other request')} in its queue will not be fetched"
        )
    return count


def stop(target: Target, report: Notify, *, force: bool) -> None:
    name = target.name
    if number := target.resting_run():
        report(f"Run {number} of {name} has already ended")
        return
    if ended := target.stop_without_redis(at_once=force):
        number, cause = ended
        report(f"Run {number} of {name} has ended as Failed, because {cause}")
        return
    if (state := (run := target.run()).snapshot().state).phase == "done":
        report(f"Run {run.number} of {name} has already ended")
        if state.awaits_seal:
            target.stopped(run)
        return
    ending.cancel(run)
    report(f"Stopping run {run.number} of {name}")
    if force:
        ending.force(run, ending.forced_stop("--force did not wait for its workers"))
    target.stopped(run)
    if (state := run.snapshot().state).forced and state.outcome:
        report(f"Failed ({state.outcome.reason}). {state.outcome.message}")
        report("Its items are kept. Once workers can run, `crawlfleet retry` lets them finish it.")


def _unseal(target: Target, run: Run, notify: Notify) -> None:
    try:
        if store := target.store():
            unseal(run, store.dataset(target.name, run.number))
    except (StoreError, Error) as error:
        notify(f"The store shows run {run.number} as ended until a worker joins it: {error}")


def _has_ended(target: Target, number: int) -> Error:
    return Error(
        f"run {number} of {target.name} has ended and takes no more URLs. "
        "Start another, or make the crawl continuous."
    )
