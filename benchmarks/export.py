"""`make bench-export`: the time and memory that `crawlfleet items -o FILE` takes for each format."""

import argparse
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pyarrow.parquet import read_metadata

from crawlfleet_frontier.membership import Membership
from crawlfleet_frontier.messages import Commit, Item, Page, RunSettings, Sync
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover.sealing import seal_ended
from crawlfleet_store.store import open_store
from crawlfleet_worker.serialization.items import to_json

from . import servers

FORMATS = {"JSON Lines": "jsonl", "CSV": "csv", "Parquet": "parquet"}
_LEASE_TIME, _PAGE_ITEMS, _COMMIT_ITEMS = 3_600_000, 20, 1000
_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprst" for vowel in "aeiou"]
MEASURED_COMMAND = (
    "import atexit; from benchmarks.memory import peak_megabytes; from crawlfleet_cli.main import main;"
    "atexit.register(lambda: print(peak_megabytes())); main()"
)


class Reading(NamedTuple):
    cpu: float
    wall: float
    redis_cpu: float
    megabytes: float


def item_of(number: int, words: list[str], chance: random.Random) -> dict[str, object]:
    return {
        "url": f"https://shop.example/products/{number}",
        "sku": f"SKU-{number:08}",
        "title": " ".join(chance.choices(words, k=5)),
        "description": " ".join(chance.choices(words, k=20)),
        "price": chance.randrange(100_000) / 100,
        "reviews": chance.randrange(1000) if chance.random() < 0.8 else None,
        "in_stock": chance.random() < 0.9,
        "scraped_at": time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1_800_000_000 + number // 100)),
        "tags": chance.choices(words[:50], k=3),
        "seller": {
            "name": chance.choice(words),
            "id": chance.randrange(5000),
            "rating": chance.randrange(51) / 10,
        },
    }


def some_words(chance: random.Random) -> list[str]:
    words = ["".join(chance.choices(_SYLLABLES, k=chance.randint(1, 4))) for _ in range(5000)]
    return words + ["café", "Größe", '27"', "and,"] * 25


def _fill(run: Run, count: int, late_field: bool) -> None:
    words = some_words(chance := random.Random(0))
    run.create()
    (worker := Membership(run, "worker", _LEASE_TIME)).join(0, settings=RunSettings())
    for sequence, first in enumerate(range(0, count, _COMMIT_ITEMS), 1):
        values = [
            item_of(number, words, chance) for number in range(first, min(count, first + _COMMIT_ITEMS))
        ]
        if is_last := first + _COMMIT_ITEMS >= count:
            values[-1] |= {"late": 1} if late_field else {}
        items = [Item(binary(to_json(value))) for value in values]
        message = Sync(
            worker="worker", sequence=sequence, lease_time=_LEASE_TIME, first_lease=1, seeded=is_last
        )
        message.commits = [
            Commit([Page(items=items[at : at + _PAGE_ITEMS])], token=binary(chance.randbytes(10)))
            for at in range(0, len(items), _PAGE_ITEMS)
        ]
        worker.sync(message)
    run.stop("finished")
    worker.leave(Outcome(True, "finished"))


def _export(where: list[str], file: Path, count: int, redis_cpu: Callable[[], float]) -> Reading:
    def clocks() -> tuple[float, float, float]:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic(), redis_cpu()

    before = clocks()
    command = [sys.executable, "-c", MEASURED_COMMAND, "items", "bench", "-o", str(file), *where]
    done = subprocess.run(command, cwd=servers.ROOT, capture_output=True, text=True)
    cpu, wall, of_redis = (end - start for start, end in zip(before, clocks(), strict=True))
    if done.returncode or _rows(file) != count:
        raise RuntimeError(f"{file.name} is not whole: {done.stderr}")
    file.unlink()
    return Reading(cpu, wall, of_redis, float(done.stdout))


def _rows(file: Path) -> int:
    if file.suffix == ".parquet":
        return int(read_metadata(file).num_rows)
    with file.open("rb") as lines:
        return sum(1 for _ in lines) - (file.suffix == ".csv")


def measure(count: int, repetitions: int, late_field: bool) -> dict[tuple[str, str], Reading]:
    """For each source and format, the repetition with the median CPU time."""
    readings: dict[tuple[str, str], list[Reading]] = {}
    with servers.redis_server() as (client, port), TemporaryDirectory() as folder:

        def export_from(source: str, *where: str) -> None:
            for name, ending in [*FORMATS.items()] * repetitions:
                file = Path(folder, f"items.{ending}")
                reading = _export(list(where), file, count, lambda: servers.redis_cpu(client))
                readings.setdefault((source, name), []).append(reading)

        _fill(run := Run(client, "bench", 1), count, late_field)
        export_from("Redis", "--redis-url", f"redis://127.0.0.1:{port}")
        seal_ended(run, open_store(store := f"{folder}/store", create=True).dataset("bench", 1))
        export_from("A folder", "--store", store)
    return {key: sorted(all_)[len(all_) // 2] for key, all_ in readings.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--late-field", action="store_true", help="the last item has a new field")
    options = parser.parse_args()
    tenth = measure(options.items // 10, 1, options.late_field)
    whole = measure(options.items, options.repetitions, options.late_field)
    print("| From | Format | Time, s | CPU, s | CPU ratio | Redis's CPU, s | Peak, MB | At a tenth, MB |")
    print("| --- " * 8 + "|")
    for (source, name), one in whole.items():
        ratio = one.cpu / whole[source, "JSON Lines"].cpu
        print(
            f"| {source} | {name} | {one.wall:.1f} | {one.cpu:.1f} | {ratio:.1f} | {one.redis_cpu:.1f} "
            f"| {one.megabytes:.0f} | {tenth[source, name].megabytes:.0f} |"
        )


if __name__ == "__main__":
    main()
