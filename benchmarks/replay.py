"""`make bench-replay`: what replaying a shop's archive costs, beside the crawl that made it."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from . import servers, shop

PROJECT = {
    "scrapy.cfg": "[settings]\ndefault = settings",
    "settings.py": "SPIDER_MODULES, FLEET_ITEM_KEY, CONCURRENT_REQUESTS_PER_DOMAIN = ['spiders'], 'url', 32",
    "spiders.py": """
import scrapy

class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        fields = {"name": "h1::text", "price": ".price::text", "sku": "#sku::text"}
        yield {"url": response.url} | {name: response.css(css).get() for name, css in fields.items()}
        yield from response.follow_all(css="a")
""",
}


def measured(folder: Path, *arguments: object) -> tuple[float, float]:
    """The CPU seconds of the command with its workers and its Redis, and the seconds that it took."""
    command = [sys.executable, "-P", "-m", "crawlfleet_cli", *map(str, arguments)]
    command += ["--store", "store", "-o", "items.jsonl"]
    started = time.monotonic()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(output.decode())
    return usage.ru_utime + usage.ru_stime, time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--together", action="store_true", help="run the commands at once on one core")
    options, port = parser.parse_args(), servers.free_port()

    crawl = ("run", "shop", "-a", f"url=https://127.0.0.1:{port}{shop.path_of(0)}")
    recording = (*crawl, "-s", "FLEET_ARCHIVE=1")
    commands = {
        "`run`, with no archive": crawl,
        "`run`, with `FLEET_ARCHIVE`": recording,
        "`replay --same`": ("replay", "shop", "--same"),
    }

    def run(folder: Path, command: tuple[str, ...]) -> tuple[float, float]:
        folder.mkdir(exist_ok=True)
        for name, text in PROJECT.items():
            (folder / name).write_text(text)
        reading = measured(folder, *command, "-w", options.workers)
        if (items := (folder / "items.jsonl").read_text().count("\n")) != options.pages:
            raise RuntimeError(f"{' '.join(command)} gave {items} items")
        return reading

    with TemporaryDirectory() as root, servers.module("site", "shop", options.pages, port):
        folders = [Path(root, name) for name in ("plain", "recording", "replay")]
        run(folders[-1], recording)
        if options.together:
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        with ThreadPoolExecutor(len(commands) if options.together else 1) as lanes:
            rounds = [list(lanes.map(run, folders, commands.values())) for _ in range(options.repetitions)]
    print("| Command | CPU, s | Least | Most | Time, s |\n" + "| --- " * 5 + "|")
    for name, readings in zip(commands, zip(*rounds, strict=True), strict=True):
        cpus, times = zip(*readings, strict=True)
        cells = (median(cpus), min(cpus), max(cpus), median(times))
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")


main()
