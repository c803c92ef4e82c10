"""`make bench-archive`: what FLEET_ARCHIVE adds to the CPU that a shop's page takes."""

import argparse
from dataclasses import replace
from statistics import median
from tempfile import TemporaryDirectory

from .crawls import compare
from .workloads import WORKLOADS, Contender


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.archive", description=__doc__)
    parser.add_argument("--pages", type=int, default=1500)
    parser.add_argument("--repetitions", type=int, default=3)
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        contenders = [
            Contender(name, "crawlfleet", {"FLEET_STORE": folder, "FLEET_ARCHIVE": name == "On"})
            for name in ("Off", "On")
        ]
        workload = replace(WORKLOADS["shop"], pages=options.pages, repetitions=options.repetitions)
        readings = compare(workload, contenders)
    print("| `FLEET_ARCHIVE` | Worker, ms | Least | Most | Redis, ms | Both, against off |")
    print("| --- " * 6 + "|")
    without = median(one.cpu + one.redis_cpu for one in readings["Off"])
    for name, own in readings.items():
        worker, redis = zip(*((one.cpu, one.redis_cpu) for one in own), strict=True)
        cells = " | ".join(
            f"{time:.2f}" for time in (median(worker), min(worker), max(worker), median(redis))
        )
        both = median(one.cpu + one.redis_cpu for one in own)
        print(f"| {name} | {cells} | {both / without - 1:+.1%} |")


main()
