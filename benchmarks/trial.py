"""Tries some contenders on one workload, at any size, and writes nothing.

For example: `python -m benchmarks.trial shop crawlfleet crawlfleet,FLEET_SPEEDUPS=false --pages 300`.
"""

import argparse
import os
import pstats
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from . import crawls, report, shop
from .workloads import CONTENDERS, WORKLOADS, Contender

_PROFILE_LINES = 30


def contender(text: str) -> Contender:
    name, *assignments = text.split(",")
    if name not in CONTENDERS:
        raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(CONTENDERS)}")
    settings = dict(one.split("=", 1) for one in assignments)
    return replace(CONTENDERS[name], title=text, settings={**CONTENDERS[name].settings, **settings})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trial", description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("contenders", nargs="+", type=contender, metavar="CONTENDER[,SETTING=VALUE...]")
    parser.add_argument("--pages", type=int, default=300, help=f"at least {shop.FEWEST_PAGES}")
    parser.add_argument("--repetitions", type=int, default=1)
    parser.add_argument("--profile", type=Path, metavar="FOLDER", help="run under cProfile, and save there")
    parser.add_argument(
        "--together",
        action="store_true",
        help="run them at once on one core, so that they meet the same noise",
    )
    options = parser.parse_args()
    workload = replace(WORKLOADS[options.workload], pages=options.pages)

    def profile_of(one: Contender) -> Path | None:
        return options.profile and options.profile.resolve() / f"{one.title.replace('/', '_')}.prof"

    def crawl(one: Contender) -> crawls.Reading:
        with crawls.serving(workload) as origin:
            return crawls.crawl(workload, one, origin, profile_of(one))

    if options.profile:
        options.profile.mkdir(parents=True, exist_ok=True)
    if options.together:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with ThreadPoolExecutor(len(options.contenders) if options.together else 1) as lanes:
        rounds = [list(lanes.map(crawl, options.contenders)) for _ in range(options.repetitions)]
    for one in options.contenders if options.profile else ():
        pstats.Stats(str(profile_of(one))).sort_stats("tottime").print_stats(_PROFILE_LINES)
    readings = zip(options.contenders, zip(*rounds, strict=True), strict=True)
    print(report.readings_table((workload, one, own) for one, own in readings))


if __name__ == "__main__":
    main()
