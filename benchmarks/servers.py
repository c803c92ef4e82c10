"""The processes that a benchmark starts on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from crawlfleet_cli import programs

ROOT = Path(__file__).parent.parent


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def module(name: str, *arguments: object) -> Iterator[None]:
    """A module of this package that prints a line once it serves."""
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise RuntimeError(f"benchmarks.{name} did not start")
            yield
        finally:
            process.kill()


@contextmanager
def redis_server(*options: str, **variables: str) -> Iterator[tuple[redis.Redis, int]]:
    """An empty Redis with those environment variables, its client and its port."""
    port, program = free_port(), programs.install("redis-server=8") / "redis-server"
    with TemporaryDirectory() as folder:
        usual = ["--port", str(port), "--bind", "127.0.0.1", "--save", "", "--dir", folder]
        command, env = [program, *usual, *options], os.environ | variables
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None:
                    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.02)
                yield redis.Redis(port=port, protocol=2), port
            finally:
                process.kill()


def redis_cpu(client: redis.Redis) -> float:
    info = client.info("cpu")
    return float(info["used_cpu_sys"] + info["used_cpu_user"])
