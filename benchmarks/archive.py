"""`make bench-archive`: what FLEET_ARCHIVE adds to the CPU that a shop's page takes."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

from . import crawls
from .workloads import WORKLOADS, Contender, Workload


def crawl(workload: Workload, is_on: bool) -> crawls.Reading:
    with TemporaryDirectory() as folder, crawls.serving(workload) as origin:
        settings = {"FLEET_STORE": folder, "FLEET_ARCHIVE": is_on}
        return crawls.crawl(workload, Contender("On" if is_on else "Off", "crawlfleet", settings), origin)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.archive", description=__doc__)
    parser.add_argument("--pages", type=int, default=1500)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--together", action="store_true", help="run each pair at once on one core")
    options = parser.parse_args()

    if options.together:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    run = partial(crawl, replace(WORKLOADS["shop"], pages=options.pages))
    with ThreadPoolExecutor(2 if options.together else 1) as lanes:
        pairs = [list(lanes.map(run, (False, True))) for _ in range(options.repetitions)]
    print("| `FLEET_ARCHIVE` | Worker, ms | Least | Most | Redis, ms |\n" + "| --- " * 5 + "|")
    for name, own in zip(("Off", "On"), zip(*pairs, strict=True), strict=True):
        worker = [one.cpu for one in own]
        cells = (median(worker), min(worker), max(worker), median(one.redis_cpu for one in own))
        print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in cells)} |")
    added = [(on.cpu + on.redis_cpu) / (off.cpu + off.redis_cpu) - 1 for off, on in pairs]
    print(f"\nThe archive adds {median(added):.1%}, and from {min(added):.1%} to {max(added):.1%} in a pair.")


main()
