"""Runs the contenders on a workload, in alternating turns, and checks that each scraped every page."""

import json
import os
import ssl
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from . import servers, shop, site

OURS, PEER, PLAIN, CRAWLEE = "crawlfleet", "scrapy-redis", "Scrapy", "Crawlee"
CRAWLEE_RELEASE = "crawlee[parsel]>=1,<2"
DOCUMENTATION_PAGES = 500  # At least: the count depends on the package's release.


@dataclass(frozen=True)
class Workload:
    title: str
    site: str = "links"
    spider: str = "Plain"
    contenders: tuple[str, ...] = (OURS, PEER, PLAIN)
    redis_distance: float = 0
    scale: int = 1


WORKLOADS = {
    "links": Workload(
        "20 links a page, 95% repeats",
        contenders=(OURS, PEER, PLAIN, CRAWLEE, f"{PEER}, tuned", f"{PLAIN}, tuned"),
    ),
    "far": Workload("Redis 1 ms away", contenders=(OURS, PEER), redis_distance=0.001),
    "crawlspider": Workload("CrawlSpider", spider="Ruled"),
    "large": Workload("50 KB pages", site="large"),
    "hosts": Workload("1,000 hosts", site="hosts"),
    "documentation": Workload("The Python documentation", site="documentation", spider="Documentation"),
    "unique": Workload("No repeated links", site="unique"),
    "tenfold": Workload("Ten times the pages", contenders=(OURS,), scale=10),
}


@dataclass(frozen=True)
class Reading:
    """Times are in milliseconds a page."""

    cpu: float
    wall: float
    redis_cpu: float
    round_trips: float
    megabytes: float


def compare(workload: Workload, pages: int, repetitions: int) -> dict[str, list[Reading]]:
    readings: dict[str, list[Reading]] = {name: [] for name in workload.contenders}
    port, pages = servers.free_port(), pages * workload.scale
    with servers.module("site", workload.site, pages, port):
        for _ in range(repetitions):
            for name in workload.contenders:
                readings[name].append(reading := _crawl(workload, name, pages, port))
                print(f"{workload.title}: {name}: {reading}", file=sys.stderr)
    return readings


def _crawl(workload: Workload, contender: str, pages: int, port: int) -> Reading:
    is_generated = workload.site != "documentation"
    origin = f"{'https' if workload.site == 'shop' else 'http'}://127.0.0.1:{port}"
    url = origin + {"documentation": "/index.html", "shop": shop.path_of(0)}.get(
        workload.site, site.path_of(0)
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        client, redis_port = stack.enter_context(servers.redis_server("--appendonly", "yes"))
        if workload.redis_distance:
            near, redis_port = redis_port, servers.free_port()
            stack.enter_context(servers.module("distance", redis_port, near, workload.redis_distance))
        redis_cpu = servers.redis_cpu(client)
        _run(_command(contender, workload.spider, url, f"redis://127.0.0.1:{redis_port}"), folder)
        redis_cpu, replies = (
            servers.redis_cpu(client) - redis_cpu,
            client.info("stats")["total_writes_processed"],
        )
        reading = json.loads((folder / "reading.json").read_text())
    with urlopen(f"{origin}/report", context=ssl._create_unverified_context()) as reply:
        served = json.load(reply)
    count = served["pages"]
    if reading["items"] != count or (count != pages if is_generated else count < DOCUMENTATION_PAGES):
        raise RuntimeError(
            f"{contender} fetched {count} pages and gave {reading['items']} items: {workload.title}"
        )
    cpu, wall, redis_cpu = (
        1000 * seconds / count for seconds in (reading["cpu"], served["seconds"], redis_cpu)
    )
    return Reading(cpu, wall, redis_cpu, replies / count, reading["megabytes"])


def _command(contender: str, spider: str, url: str, redis_url: str) -> list[str]:
    if contender == CRAWLEE:
        script = str(Path(__file__).with_name("crawlee_contender.py"))
        isolated = [
            "uv",
            "run",
            "--isolated",
            "--no-project",
            "--compile-bytecode",
            "--with",
            CRAWLEE_RELEASE,
        ]
        return [*isolated, "python", "-P", script, url]
    return [sys.executable, "-m", "benchmarks.contender", contender, spider, url, redis_url]


def _run(command: list[str], folder: Path) -> None:
    path = os.pathsep.join(filter(None, [str(servers.ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    if done.returncode or not (folder / "reading.json").exists():
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
