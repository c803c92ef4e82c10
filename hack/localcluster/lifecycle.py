"""Starts and stops the cluster. A user has one at most, whichever checkout asks for it."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import ClusterError, tools
from .layout import HOME, LOGS, READY_FILE, STATE

PID_FILE = STATE / "pid"
ISOLATION = ["--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
START_SECONDS = 300


@contextmanager
def locked(name: str) -> Iterator[None]:
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for the process that holds {lock.name}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def first_process() -> int | None:
    """The running cluster's process 1, as this machine numbers it."""
    try:
        pid = PID_FILE.read_text()
        if b"localcluster.node" in Path(f"/proc/{pid}/cmdline").read_bytes():
            return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    except (OSError, ValueError):
        pass
    return None


def up(*, outlive: bool = True) -> None:
    """Unless it may `outlive` this process, a cluster started here ends with it, even on SIGKILL."""
    with locked("lifecycle"):
        if first_process():
            return
        tools.check_machine()
        shutil.rmtree(STATE, ignore_errors=True)
        STATE.mkdir(mode=0o700)
        LOGS.mkdir()
        process = _start_node(outlive)
        PID_FILE.write_text(str(process.pid))
        deadline = time.monotonic() + START_SECONDS
        while not READY_FILE.exists():
            if process.poll() is not None or time.monotonic() > deadline:
                process.kill()
                raise ClusterError(f"the cluster did not start; see {LOGS}")
            time.sleep(0.2)


def down() -> None:
    with locked("lifecycle"):
        if pid := first_process():
            os.kill(pid, signal.SIGKILL)  # The kernel ends the namespace's other processes with it.
            while first_process():
                time.sleep(0.05)
        shutil.rmtree(STATE, ignore_errors=True)


def inside(command: list[str], *, keep_user: bool = False) -> list[str]:
    """The command that runs `command` on the node's network. Only root can `keep_user`."""
    if not (pid := first_process()):
        raise ClusterError("the cluster is not running; try `hack/cluster up`")
    user = [] if keep_user else ["--user", "--preserve-credentials"]
    return [tools.path_of("nsenter"), f"-t{pid}", "--net", *user, *command]


def _start_node(outlive: bool) -> subprocess.Popen[bytes]:
    hack = str(Path(__file__).parents[1])
    modules = os.pathsep.join(filter(None, [hack, os.environ.get("PYTHONPATH")]))
    # A socket stays in the network where it was made: this one is the only way in.
    with socket.create_server(("127.0.0.1", 0)) as listener, (LOGS / "node.log").open("w") as log:
        passed = [listener.fileno()] if outlive else [listener.fileno(), os.pipe()[0]]
        return subprocess.Popen(
            [
                tools.path_of("unshare"),
                *ISOLATION,
                sys.executable,
                "-m",
                "localcluster.node",
                *map(str, passed),
            ],
            env=os.environ | {"PATH": tools.search_path(), "PYTHONPATH": modules},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=passed,
            start_new_session=True,
        )
