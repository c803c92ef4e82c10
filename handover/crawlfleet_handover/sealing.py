"""Seals a dataset: adds the last items, and all else that is known of a run that has ended."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

import msgspec
from msgspec.structs import replace

from crawlfleet_frontier import completeness, failures, journal, runs, stats, store_marks, summary
from crawlfleet_frontier.cursor import CursorLost
from crawlfleet_frontier.errors import StateLost
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.server import Client
from crawlfleet_frontier.state import Outcome
from crawlfleet_store import heartbeat
from crawlfleet_store.compression import Buffer
from crawlfleet_store.dataset import FAILURES, Dataset
from crawlfleet_store.errors import Conflict
from crawlfleet_store.manifest import File, Manifest, Seal

from .attaching import attach, manifest_for, time_of
from .copying import HandOver
from .fields import checks, tally


def seal(hand_over: HandOver, outcome: Outcome, goes_on: Callable[[], bool] = lambda: True) -> bool:
    """Returns False if `goes_on` ended it between two segments."""
    while hand_over.step(flush=True):
        if not goes_on():
            return False
    run = hand_over.run
    state, now = (snapshot := run.snapshot()).state, snapshot.now
    entries = [entry._asdict() | {"at": time_of(entry.at)} for entry in journal.read(run)]
    hand_over.seal(
        Seal(
            outcome="Succeeded" if outcome.succeeded else "Failed",
            reason=outcome.reason,
            message=state.ending_message(outcome),
            ended_at=time_of(state.ended_at or now),
            shortfall=loss_in(hand_over.manifest) or completeness.shortfall_at_end(state, outcome),
            pages=state.pages,
            failures=state.failures,
            spilled=(state.spill.stored if state.spill else 0) if state.filter_by else None,
            failure_list=_store_failures(run, hand_over.dataset) if state.failures else None,
            stats=msgspec.json.decode(msgspec.json.encode(stats.read(run), enc_hook=ascii)),
            summary=msgspec.to_builtins(summary.read(run)),
            journal=msgspec.to_builtins(entries),
            fields=tally.read(run),
            checks=checks.read(run, state),
        )
    )
    return True


def seal_ended(run: Run, dataset: Dataset, seconds: float = inf) -> bool:
    """For a run that ended with no leader to seal it, or before its crawl had a store.

    Returns whether the run is sealed: it is not if it is under way, or if the time ran out first.
    """
    deadline = time.monotonic() + seconds
    while not (state := run.snapshot().state).is_sealed:
        if not state.outcome or time.monotonic() > deadline:
            return False
        try:
            attach(run, dataset)
            if seal(HandOver(run, dataset), state.outcome, lambda: time.monotonic() < deadline):
                store_marks.note_sealed(run, ended_at=state.ended_at)
        except (Conflict, CursorLost):  # Someone else is at it too.
            time.sleep(random.uniform(0.1, 1))
    return True


def unseal(run: Run, dataset: Dataset) -> None:
    """For a run that has been reopened. Its next leader would do it too, but may be long in coming."""
    # In this order: a seal that was read before Redis said "running" is that of an earlier ending.
    while (found := dataset.read()) and found.manifest.seal:
        if (state := run.snapshot().state).phase != "running" or not state.store:
            return
        manifest, version = manifest_for(run, state, dataset, found)
        heartbeat.write(dataset)
        with suppress(Conflict):
            dataset.publish(replace(manifest, seal=None), version)
            return
        time.sleep(0.1)


def unsealed(client: Client, crawl: str) -> list[Run]:
    """The runs in Redis that have ended and are not sealed, oldest first."""
    found = []
    for run in (Run(client, crawl, number) for number in runs.numbers(client, crawl)):
        with suppress(StateLost):  # It is being deleted.
            if (state := run.snapshot().state).outcome and not state.is_sealed:
                found.append(run)
    return found


def seal_lost(dataset: Dataset, outcome: Outcome) -> None:
    """For a run that Redis has lost. The items that had reached the store stay."""
    if (found := dataset.read()) and not found.manifest.seal:
        ending = Seal(
            outcome="Failed",
            reason=outcome.reason,
            message=outcome.message,
            ended_at=datetime.now(UTC),
            shortfall=f"the run failed ({outcome.reason})",
        )
        dataset.publish(replace(found.manifest, seal=ending), found.version, sweep=True)


def loss_in(manifest: Manifest) -> str | None:
    if not manifest.missing_items:
        return None
    return (
        f"the dataset lacks {manifest.missing_items:,} of the run's items, which the store has lost, or "
        "which batched FEEDS had taken before the run had a store"
    )


def _store_failures(run: Run, dataset: Dataset) -> File:
    lines = Buffer()
    for failure in failures.read(run):
        lines.add(msgspec.json.encode(failure) + b"\n")
    return dataset.add_file(FAILURES, "list", "jsonl", lines.finish())
