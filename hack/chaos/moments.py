"""The moments of a worker's work at which a fault can be aimed, and the other patches to a worker."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from crawlfleet_frontier import scripts
from crawlfleet_frontier.membership import Membership
from crawlfleet_handover import spilling
from crawlfleet_store.dataset import Dataset

LOCK_SECONDS = 1  # The mover's. A short lock means less waiting, and more movers that work at once.
# A spill's script runs once its segment is in the store, and a refill's once the segment has been read.
_SCRIPTS = {"note_spilled": "spill", "refill": "refill"}
_FENCE = re.compile(r"(local is_\w+ = ).* -- Fence\.")


def report_to(step: Callable[[str], None]) -> None:
    """Has `step` called with the moment's name, before and after each thing that the worker does in it."""

    def around(owner: object, name: str, moment: Callable[..., str | None]) -> None:
        @wraps(original := getattr(owner, name))
        def reporting(*arguments: Any, **options: Any) -> Any:
            if now := moment(*arguments):
                step(now)
            result = original(*arguments, **options)
            if now:
                step(now)
            return result

        setattr(owner, name, reporting)

    around(Membership, "sync", lambda _, message: "commit" if message.commits else None)
    around(scripts, "call", lambda _, script, *__: _SCRIPTS.get(script))
    around(Dataset, "publish", lambda *_: "hand-over")


def shorten_lock() -> None:
    spilling.LOCK_SECONDS = LOCK_SECONDS


def take_out_fencing() -> None:
    """Each of the checks that end in `-- Fence.` then lets everything pass."""
    read = scripts._read
    assert all(_FENCE.search(read(script)) for script in _SCRIPTS), "the fences have moved"
    scripts._read = lambda path: _FENCE.sub(r"\1true", read(path))
