"""`make bench`: crawlfleet beside its peers. After an interruption, the same command goes on with the run."""

import argparse
import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from . import crawls, frontier, report, servers, shop
from .crawls import Reading
from .journal import Journal, identity
from .workloads import CONTENDERS, WORKLOADS, Workload

JOURNAL = servers.ROOT / ".bench.json"


def one_round(workload: Workload, number: int) -> dict[str, Any]:
    """A crawl by each contender. Every other round goes backwards, so that a steady drift favours none."""
    order = workload.contenders[:: -1 if number % 2 else 1]
    with crawls.serving(workload) as origin:
        return {name: asdict(crawls.crawl(workload, CONTENDERS[name], origin)) for name in order}


def measure(
    workloads: dict[str, Workload], journal: Journal, minutes: float
) -> dict[str, dict[str, list[Reading]]]:
    """Every workload has its first round before any has its second."""
    readings: dict[str, dict[str, list[Reading]]] = {
        name: {contender: [] for contender in workload.contenders} for name, workload in workloads.items()
    }
    rounds = [(number, name) for name, one in workloads.items() for number in range(one.repetitions)]
    for number, name in sorted(rounds, key=lambda one: one[0]):
        step, expected_end = f"{name} {number}", journal.seconds() + journal.seconds(f"{name} 0")
        if number and step not in journal and expected_end > 60 * minutes:
            print(f"{workloads[name].title}: no time for round {number + 1}", file=sys.stderr)
            continue
        for contender, reading in journal.step(step, partial(one_round, workloads[name], number)).items():
            readings[name][contender].append(Reading(**reading))
    return readings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the pages of each crawl")
    parser.add_argument("--minutes", type=float, default=25, help="repeat no workload past this time")
    parser.add_argument("--restart", action="store_true", help="forget an interrupted run")
    parser.add_argument(
        "--page",
        type=Path,
        default=servers.ROOT / "docs/performance.md",
        help="the page whose tables to replace",
    )
    options = parser.parse_args()
    workloads = {
        name: one
        if one.site == "documentation"
        else replace(one, pages=max(shop.FEWEST_PAGES, round(one.pages * options.scale)))
        for name, one in WORKLOADS.items()
    }

    crawls.crawlee_python()
    if options.restart:
        JOURNAL.unlink(missing_ok=True)
    journal = Journal(JOURNAL, partial(identity, options.scale))
    redis = journal.step("redis", partial(frontier.measure, options.scale))
    readings = measure(workloads, journal, options.minutes)

    command = "make bench" + (f' ARGS="--scale {options.scale:g}"' if options.scale != 1 else "")
    sections = {"run": report.provenance(command, journal.seconds() / 60, journal.sittings)}
    sections |= report.sections(workloads, readings, redis)
    print(*reversed(sections.values()), sep="\n\n")
    report.write(options.page, sections, readings)
    JOURNAL.unlink()


if __name__ == "__main__":
    main()
