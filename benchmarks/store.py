"""`make bench-store`: what a store adds to a worker's CPU a page."""

import argparse
from dataclasses import replace
from statistics import median
from tempfile import TemporaryDirectory

from .crawls import compare
from .workloads import WORKLOADS, Contender


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.store", description=__doc__)
    parser.add_argument("--pages", type=int, default=5000)
    parser.add_argument("--repetitions", type=int, default=5)
    parser.add_argument("--bucket", metavar="URL", help="also an S3 store, by the AWS_* variables")
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        stores = {"None": None, "A folder": folder} | ({"A bucket": options.bucket} if options.bucket else {})
        contenders = [Contender(name, "crawlfleet", {"FLEET_STORE": url}) for name, url in stores.items()]
        workload = replace(WORKLOADS["links"], pages=options.pages, repetitions=options.repetitions)
        readings = compare(workload, contenders)
    print("| Store | CPU a page, ms | Least | Most | Against none |", "| --- " * 5 + "|", sep="\n")
    without = median(reading.cpu for reading in readings["None"])
    for name, own in readings.items():
        times = [reading.cpu for reading in own]
        cells = " | ".join(f"{pick(times):.2f}" for pick in (median, min, max))
        print(f"| {name} | {cells} | {median(times) / without - 1:+.1%} |")


main()
