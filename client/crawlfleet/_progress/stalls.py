"""Tells when a full Redis holds a run up, for a fleet that has no operator to say so."""

from typing import NamedTuple

from crawlfleet_frontier import memory_use
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import Snapshot

# In a full Redis, pages that free memory are still committed. The run has stalled once those stop too.
_QUIET_TIME = 3000


class Stall(NamedTuple):
    reason: str
    message: str


def stall_of(run: Run, snapshot: Snapshot) -> Stall | None:
    state = snapshot.state
    if state.phase == "done":
        return None
    if fault := run.disk_fault():
        return Stall("RedisDiskFull", f"{fault}. Nothing is lost: make room there, and the run goes on.")
    is_for_store = state.store_fault or state.spill_fault
    if state.full and not is_for_store and snapshot.now - state.active_at > _QUIET_TIME:
        use = memory_use.read(run)
        size = f" of {use.limit / 2**20:,.0f} MB" if use.limit else ""
        return Stall("RedisFull", memory_use.full_message(f"its maxmemory{size}", use))
    return None
