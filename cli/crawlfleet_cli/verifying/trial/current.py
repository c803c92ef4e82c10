"""The trial that this process is part of. Scrapy makes the components, so they cannot be handed it."""

import sys
from functools import cache
from pathlib import Path

import msgspec

from ..plan import Recording, Trial


class Progress:
    step: int | None = None  # The one that this process is running.


@cache
def trial() -> Trial:
    return msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Trial)


@cache
def recording() -> Recording:
    """The first trial fills it, and the others read it."""
    return Recording() if trial().kind == "recording" else trial().recording()
