"""`make bench-archive`: what FLEET_ARCHIVE adds to the CPU that a shop's page takes."""

import argparse
from statistics import median
from tempfile import TemporaryDirectory

from .contender import ARCHIVING
from .crawls import OURS, Workload, compare


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.archive", description=__doc__)
    parser.add_argument("--pages", type=int, default=1500)
    parser.add_argument("--repetitions", type=int, default=3)
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        contenders = {"Off": f"{OURS}, {folder}", "On": f"{OURS}, {folder}{ARCHIVING}"}
        workload = Workload("The archive", site="shop", contenders=tuple(contenders.values()))
        readings = compare(workload, options.pages, options.repetitions)
    print("| `FLEET_ARCHIVE` | Worker, ms | Least | Most | Redis, ms | Both, against off |")
    print("| --- " * 6 + "|")
    without = median(one.cpu + one.redis_cpu for one in readings[contenders["Off"]])
    for name, contender in contenders.items():
        worker, redis = zip(*((one.cpu, one.redis_cpu) for one in readings[contender]), strict=True)
        cells = " | ".join(
            f"{time:.2f}" for time in (median(worker), min(worker), max(worker), median(redis))
        )
        both = median(one.cpu + one.redis_cpu for one in readings[contender])
        print(f"| {name} | {cells} | {both / without - 1:+.1%} |")


main()
