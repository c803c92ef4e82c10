"""The worker processes of a run, kept at a number as a Deployment keeps pods."""

import os
import sys
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from uuid import uuid4

from . import processes
from .processes import Process


class WorkerPool:
    program = "crawlfleet_worker"

    def __init__(self, assignment: Path, env: Mapping[str, str], *, verbose: bool) -> None:
        self._assignment, self._env, self._verbose = assignment, {**os.environ, **env}, verbose
        prefix = uuid4().hex[:6]  # Another command may work on the same run.
        self._names = (f"worker-{prefix}-{number}" for number in count(1))
        self._running: dict[str, Process] = {}
        self._terminating: list[Process] = []

    def exits(self) -> list[str]:
        """How each worker ended that has since the last `scale_to`."""
        return [
            f"exit code {process.returncode}"
            + ("" if self._verbose else f": {processes.last_log_line(self._log(name))}")
            for name, process in self._running.items()
            if process.poll() is not None
        ]

    def scale_to(self, workers: int, leader: str | None) -> None:
        """The leader is the last to go: another would have to start its work again."""
        self._terminating = [process for process in self._terminating if process.poll() is None]
        for name, process in self._running.items():
            if process.returncode is not None:
                self._running[name] = self._start(name)  # Under its old name, it recovers its leases at once.
        while len(self._running) < workers:
            name = next(self._names)
            self._running[name] = self._start(name)
        while len(self._running) > workers:
            name = min(reversed(self._running), key=lambda name: name == leader)
            self._terminating.append(process := self._running.pop(name))
            process.terminate()

    def shut_down(self, seconds: float) -> None:
        workers = [*self._running.values(), *self._terminating]
        for process in workers:
            process.terminate()
        for process in workers:
            processes.end(process, seconds)

    def _start(self, name: str) -> Process:
        # -P: a file in the user's folder must not hide a module of the same name.
        command = [sys.executable, "-P", "-m", self.program, str(self._assignment)]
        log = None if self._verbose else self._log(name)
        return processes.start(command, log, self._env | {"FLEET_WORKER": name})

    def _log(self, name: str) -> Path:
        return self._assignment.with_name(f"{name}.log")
