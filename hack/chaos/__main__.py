"""`python -m chaos SETTING SEED...` prints a table, and exits with 1 if any seed has a problem."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import chaos
from localcluster import ClusterError

from .outcome import Outcome


def main() -> None:
    parser = argparse.ArgumentParser(
        "chaos", description=chaos.__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("setting", choices=("fleet", "command", "cluster"))
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--faults", type=int, help="how many strike for each seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many seeds run at once")
    parser.add_argument(
        "--control",
        action="store_true",
        help="must fail: it takes out the spill's fencing (fleet), or lease recovery (cluster)",
    )
    options = parser.parse_args()
    if options.control and options.setting == "command":
        parser.error("the setting `command` has no control")
    setting = import_module(f"chaos.{options.setting}")

    def run(seed: int) -> Outcome:
        started = time.monotonic()
        outcome: Outcome = crawl(seed, options.faults or setting.FAULTS)
        outcome.figures["Seconds"] = round(time.monotonic() - started)
        print(f"Seed {seed}: {'; '.join(outcome.problems()) or 'no problem'}", file=sys.stderr)
        return outcome

    with setting.prepared(control=options.control) as crawl, ThreadPoolExecutor(options.jobs) as pool:
        outcomes = dict(zip(options.seeds, pool.map(run, options.seeds), strict=True))
    _print_table({f"Seed {seed}": outcome.counts() for seed, outcome in outcomes.items()})
    sys.exit(any(outcome.problems() for outcome in outcomes.values()))


def _print_table(columns: dict[str, Counter[str]]) -> None:
    print(f"| | {' | '.join(columns)} | All |", "| --- " * (len(columns) + 2) + "|", sep="\n")
    for row in dict.fromkeys(name for counts in columns.values() for name in counts):
        cells = [counts[row] for counts in columns.values()]
        print(f"| {row} | {' | '.join(f'{cell:,}' for cell in (*cells, sum(cells)))} |")


if __name__ == "__main__":
    try:
        main()
    except ClusterError as error:
        sys.exit(f"chaos: {error}")
