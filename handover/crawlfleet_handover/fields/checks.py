"""The leader's `Checks` wait in Redis, for whoever seals or reads the run."""

import msgspec
from msgspec.structs import replace

from crawlfleet_frontier import completeness, field_counts
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import State
from crawlfleet_store.fields import Checks


def write(run: Run, checks: Checks) -> None:
    field_counts.write_checks(run, msgspec.json.encode(checks))


def read(run: Run, state: State) -> Checks:
    """With what the run's state adds, which is all there is for a leader of release 0.1.0."""
    found = msgspec.json.decode(field_counts.read_checks(run) or b"{}", type=Checks)
    if state.forced or state.phase == "running":  # A verdict is then of an ending before a retry.
        found = Checks(found.item_key)
    return replace(found, incremental=state.is_incremental, unfinished=completeness.has_work_left(state))
