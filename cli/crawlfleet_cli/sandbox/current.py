"""The sandbox that this process is in. Scrapy makes the components, so they cannot be handed it."""

import os
from functools import cache
from pathlib import Path
from typing import NoReturn

import msgspec

from crawlfleet_worker.runtime.secrets import masked

from .plan import VARIABLE, Sandbox


@cache
def sandbox() -> Sandbox:
    return msgspec.json.decode(os.environ[VARIABLE], type=Sandbox)


def publish(file: Path, data: bytes) -> None:
    """The file appears whole, though other processes may be writing it too."""
    (draft := file.with_name(f"{file.name}.{os.getpid()}")).write_bytes(data)
    draft.replace(file)


def refuse(why: str) -> NoReturn:
    """Ends the command at once, in a way that the project's code cannot catch."""
    publish(sandbox().refusal, masked(why).encode(errors="replace"))
    os._exit(2)
