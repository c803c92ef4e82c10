"""Keeps the finished steps of a run in a file, so that an interrupted run can go on."""

import hashlib
import json
import time
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from uuid import uuid4

from .servers import ROOT

_MEASURED_CODE = ("benchmarks", "frontier", "handover", "store", "worker")


def identity(sizes: object) -> str:
    """A digest of all that a reading depends on: the code, the libraries' versions and the sizes."""
    libraries = sorted(f"{one.name} {one.version}" for one in distributions())
    digest = hashlib.sha256(repr((sizes, libraries)).encode())
    for file in sorted(file for folder in _MEASURED_CODE for file in (ROOT / folder).rglob("*")):
        if file.suffix in (".py", ".lua"):
            digest.update(file.read_bytes())
    return digest.hexdigest()


class Journal:
    """It takes up the file's steps only if they were made under the same identity."""

    def __init__(self, file: Path, identify: Callable[[], str]) -> None:
        self._file, self._sitting = file, uuid4().hex
        self._identify, self._identity = identify, identify()
        kept = json.loads(file.read_text()) if file.exists() else {}
        self._steps: dict[str, dict[str, Any]] = kept.get(self._identity, {})

    def __contains__(self, name: str) -> bool:
        return name in self._steps

    @property
    def sittings(self) -> int:
        """How many processes made the steps. It is 1 for an unbroken run."""
        return len({step["sitting"] for step in self._steps.values()})

    def seconds(self, name: str | None = None) -> float:
        """What one step took, or all of them."""
        return float(sum(step["seconds"] for own, step in self._steps.items() if name in (own, None)))

    def step(self, name: str, measure: Callable[[], Any]) -> Any:
        """What `measure` gives, or gave before the interruption. It must give JSON's types."""
        if name not in self._steps:
            started, result = time.monotonic(), measure()
            seconds = time.monotonic() - started
            if self._identify() != self._identity:
                raise SystemExit(
                    "The code or a library changed during the run. Use a checkout that stays as it is."
                )
            self._steps[name] = {"result": result, "seconds": seconds, "sitting": self._sitting}
            (draft := self._file.with_suffix(".tmp")).write_text(json.dumps({self._identity: self._steps}))
            draft.replace(self._file)
        return self._steps[name]["result"]
