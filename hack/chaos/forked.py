"""Real workers that start cheaply, and that can be stopped at a chosen moment of their work.

They are forked from a server that has imported Scrapy. A `Trap` is a file: the first worker to reach the
moment that it names renames it, and stops itself with SIGSTOP. The product has no part in this.
"""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from . import moments

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["chaos.preload"])


class Worker:
    def __init__(self, name: str, folder: Path, env: Mapping[str, str], *, is_fenced: bool) -> None:
        self.name, self.process = name, _FORKS.Process(target=_work, args=(name, folder, env, is_fenced))
        self.process.start()

    def signal(self, number: int) -> None:
        assert self.process.pid
        with suppress(ProcessLookupError):
            os.kill(self.process.pid, number)

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


class Trap:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def catch(self, moment: str, steps: int, seconds: float) -> str | None:
        """The name of the worker that has stopped, `steps` steps into the moment, if one has in time."""
        armed, deadline = self._folder / f"trap-{moment}", time.monotonic() + seconds
        (draft := self._folder / "draft").write_text(str(steps))
        draft.rename(armed)
        while armed.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        armed.unlink(missing_ok=True)
        for caught in self._folder.glob("caught-*"):
            caught.unlink()
            return caught.name.removeprefix("caught-")
        return None


def _work(name: str, folder: Path, env: Mapping[str, str], is_fenced: bool) -> None:
    os.chdir(folder)
    os.environ.update(env, FLEET_WORKER=name)
    log = os.open(f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.argv[1:] = [str(folder / "assignment.json")]
    sys.orig_argv = [sys.executable, "-m", "crawlfleet_worker", *sys.argv[1:]]
    passed = dict[int, int]()

    def step(moment: str) -> None:
        armed = folder / f"trap-{moment}"
        with suppress(FileNotFoundError):
            trap, steps = armed.stat().st_mtime_ns, int(armed.read_text())
            passed[trap] = passed.get(trap, -1) + 1
            if passed[trap] >= steps:
                armed.rename(folder / f"caught-{name}")
                os.kill(os.getpid(), signal.SIGSTOP)

    moments.report_to(step)
    moments.shorten_lock()
    if not is_fenced:
        moments.take_out_fencing()
    import crawlfleet_worker.__main__  # noqa: F401
