"""`make bench-replay`: what replaying a shop's archive costs, beside the crawl that made it."""

import argparse
import resource
import subprocess
import sys
import time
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

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    command = [sys.executable, "-P", "-m", "crawlfleet_cli", *map(str, arguments), "--store", "store"]
    cpu_before, started = cpu(), time.monotonic()
    done = subprocess.run([*command, "-o", "items.jsonl"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return cpu() - cpu_before, time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    options, port = parser.parse_args(), servers.free_port()

    crawl = ("run", "shop", "-a", f"url=https://127.0.0.1:{port}{shop.path_of(0)}")
    commands = {
        "`run`, with no archive": crawl,
        "`run`, with `FLEET_ARCHIVE`": (*crawl, "-s", "FLEET_ARCHIVE=1"),
        "`replay --same`": ("replay", "shop", "--same"),
    }
    readings: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    with TemporaryDirectory() as folder, servers.module("site", "shop", options.pages, port):
        for name, text in PROJECT.items():
            Path(folder, name).write_text(text)
        for _ in range(options.repetitions):
            for name, command in commands.items():
                readings[name].append(measured(Path(folder), *command, "-w", options.workers))
                if (items := Path(folder, "items.jsonl").read_text().count("\n")) != options.pages:
                    raise RuntimeError(f"{name} gave {items} items")
    print("| Command | CPU, s | Least | Most | Time, s |\n" + "| --- " * 5 + "|")
    for name, (cpus, times) in ((name, zip(*found, strict=True)) for name, found in readings.items()):
        cells = (median(cpus), min(cpus), max(cpus), median(times))
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")


main()
