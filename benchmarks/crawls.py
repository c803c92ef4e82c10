"""Runs contenders on a workload, and checks what each scraped."""

import json
import os
import ssl
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

import redis

from crawlfleet_cli import programs
from crawlfleet_frontier import items, runs
from crawlfleet_frontier.run import Run
from crawlfleet_store.store import open_store

from . import expected, meter, servers, shop, site
from .workloads import CRAWL, Contender, Workload

CRAWLEE_VERSION = "1.11.0"


@dataclass(frozen=True)
class Reading:
    """Times are in milliseconds a page."""

    pages: int
    cpu: float
    wall: float
    redis_cpu: float
    round_trips: float
    megabytes: float


def compare(workload: Workload, contenders: Sequence[Contender]) -> dict[str, list[Reading]]:
    """By title. The contenders take turns, so that a drift in the machine's speed meets them all alike."""
    readings: dict[str, list[Reading]] = {one.title: [] for one in contenders}
    with serving(workload) as origin:
        for _ in range(workload.repetitions):
            for contender in contenders:
                readings[contender.title].append(crawl(workload, contender, origin))
    return readings


@contextmanager
def serving(workload: Workload) -> Iterator[str]:
    """Gives the origin of the workload's site."""
    port = servers.free_port()
    with servers.module("site", workload.site, workload.pages, port):
        yield f"{'https' if workload.site.endswith('shop') else 'http'}://127.0.0.1:{port}"


def crawl(workload: Workload, contender: Contender, origin: str, profile: Path | None = None) -> Reading:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        client, redis_port = stack.enter_context(servers.redis_server("--appendonly", "yes"))
        if workload.redis_distance:
            near, redis_port = redis_port, servers.free_port()
            stack.enter_context(servers.module("distance", redis_port, near, workload.redis_distance))
        command = _command(contender, workload.spider, origin + _start(workload), redis_port)
        redis_cpu = servers.redis_cpu(client)
        _run(command, folder, profile)
        redis_cpu = servers.redis_cpu(client) - redis_cpu
        replies = client.info("stats")["total_writes_processed"]
        measured = json.loads((folder / meter.READING).read_text())
        scraped = _items(contender, folder, client)
    with urlopen(f"{origin}/report", context=ssl._create_unverified_context()) as reply:
        served = json.load(reply)
    if fault := expected.check(workload, served["paths"], scraped):
        raise RuntimeError(f"{workload.title}: {contender.title}: {fault}")
    pages = len(scraped)
    cpu, wall, redis_cpu = (1000 * time / pages for time in (measured["cpu"], served["seconds"], redis_cpu))
    print(f"{workload.title}: {contender.title}: {cpu:.2f} ms of CPU a page", file=sys.stderr)
    return Reading(pages, cpu, wall, redis_cpu, replies / pages, measured["megabytes"])


@cache
def crawlee_python() -> str:
    """Installs Crawlee in an environment of its own, unless it is there from an earlier run."""
    environment = programs.CACHE / "crawlee"
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, environment], check=True)
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", str(environment)]
    subprocess.run([*install, f"crawlee[parsel]=={CRAWLEE_VERSION}"], check=True)
    return str(environment / "bin/python")


def _start(workload: Workload) -> str:
    if workload.site == "documentation":
        return "/index.html"
    return shop.path_of(0) if workload.site.endswith("shop") else site.path_of(0)


def _command(contender: Contender, spider: str, url: str, redis_port: int) -> list[str]:
    if contender.program == "crawlee":
        return [crawlee_python(), "-m", "benchmarks.crawlee_contender", url]
    if contender.program == "bare":
        return [sys.executable, "-m", "benchmarks.bare_loop", url]
    arguments = [json.dumps(asdict(contender)), spider, url, f"redis://127.0.0.1:{redis_port}"]
    return [sys.executable, "-m", "benchmarks.contender", *arguments]


def _run(command: list[str], folder: Path, profile: Path | None) -> None:
    path = os.pathsep.join(filter(None, [str(servers.ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | ({meter.PROFILE: str(profile)} if profile else {})
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode or not (folder / meter.READING).exists():
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")


def _items(contender: Contender, folder: Path, client: redis.Redis) -> list[dict[str, Any]]:
    """crawlfleet's are read back from where it stored them."""
    if contender.program != "crawlfleet":
        return list(map(json.loads, (folder / meter.ITEMS).read_text().splitlines()))
    run = Run(client, CRAWL, runs.numbers(client, CRAWL)[-1])
    if store := contender.settings.get("FLEET_STORE"):
        dataset = open_store(store).dataset(CRAWL, run.number)
        manifest = dataset.manifest()
        assert manifest
        return [json.loads(text) for segment in manifest.segments for text in dataset.texts(segment)]
    return [json.loads(item.json) for item in items.read(run)]
