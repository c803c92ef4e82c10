"""`make bench-changes`: what `crawlfleet diff` and the field summary cost."""

import argparse
import random
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import asdict

from crawlfleet_frontier.membership import Membership
from crawlfleet_frontier.messages import Commit, Item, Page, RunSettings, Sync
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_handover.fields.shapes import shape_of
from crawlfleet_store.compression import compress
from crawlfleet_store.dataset import ITEMS, Dataset
from crawlfleet_store.fields import Checks
from crawlfleet_store.manifest import Manifest, Seal, Segment
from crawlfleet_store.store import open_store

from . import servers
from .export import MEASURED_COMMAND, item_of, some_words

_KINDS = 1000  # Of items, apart from their key. Making each anew would take longer than the diff.
_SEGMENT_ITEMS, _SYNC_PAGES, _COUNTED_ITEMS, _LEASE_TIME = 80_000, 25, 50_000, 3_600_000


def _texts(count: int, run: int) -> Iterator[bytes]:
    """Of each hundred items, run 2 lacks one, has a new one, and has another price for one."""
    chance = random.Random(0)
    words = some_words(chance)
    kinds = [item_of(number, words, chance) for number in range(_KINDS)]
    for index in range(count):
        number = index * (1 if run == 1 else 7919) % count  # In another order.
        item = kinds[number % _KINDS] | {"sku": f"SKU-{number:08}", "scraped_at": f"2027-01-0{run} 03:00:00"}
        if run == 2 and number % 100 < 2:
            item |= {"price": -1} if number % 100 else {"sku": f"NEW-{number:08}"}
        yield msgspec.json.encode(item)


def _write(dataset: Dataset, texts: Iterator[bytes]) -> None:
    segments, now = list[Segment](), datetime.now(UTC)
    while lines := list(islice(texts, _SEGMENT_ITEMS)):
        first = len(segments) * _SEGMENT_ITEMS + 1
        file = dataset.add_file(ITEMS, f"{first:012}", "jsonl", compress(b"\n".join([*lines, b""])))
        segments.append(Segment(**asdict(file), first=first, items=len(lines)))
    seal = Seal(outcome="Succeeded", reason="finished", ended_at=now, checks=Checks(("sku",)))
    manifest = Manifest(
        crawl="bench", run=dataset.number, origin="bench", started_at=now, seal=seal, segments=tuple(segments)
    )
    dataset.publish(manifest, None)


def measure_diff(count: int) -> str:
    with TemporaryDirectory() as folder:
        for run in 1, 2:
            _write(open_store(folder, create=True).dataset("bench", run), _texts(count, run))
        command = [
            sys.executable,
            "-c",
            MEASURED_COMMAND,
            "diff",
            "bench",
            "--ignore",
            "scraped_at",
            "--json",
        ]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run([*command, "--store", folder], cwd=servers.ROOT, capture_output=True, text=True)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    each = count // 100
    if (
        f"{each:,} added, {each:,} changed, {each:,} removed, {count - 2 * each:,} unchanged"
        not in done.stderr
    ):
        raise RuntimeError(f"the diff is wrong: {done.stderr}")
    size = sum(map(len, _texts(_KINDS, 1))) / _KINDS
    peak = float(done.stdout.splitlines()[-1])
    return f"diff of 2 x {count:,} items of {size:.0f} bytes: {cpu:.0f} s of CPU, a peak of {peak:.0f} MB"


def measure_summary() -> str:
    texts = list(_texts(_COUNTED_ITEMS, 1))
    started = time.process_time()
    shapes = [shape_of(text, "dict") for text in texts]
    in_worker = time.process_time() - started
    bare = [Page(items=[Item(binary(text))]) for text in texts]
    shaped = [
        Page(
            items=[Item(binary(text), shape=0)], shapes={shape: 0}, url=f"https://shop.example/products/{at}"
        )
        for at, (text, shape) in enumerate(zip(texts, shapes, strict=True))
    ]
    in_redis = min(_redis_cpu(shaped) for _ in range(3)) - min(_redis_cpu(bare) for _ in range(3))
    worker, redis = (1e6 * seconds / _COUNTED_ITEMS for seconds in (in_worker, in_redis))
    return f"The field summary of an item: {worker:.0f} µs of CPU in the worker, and {redis:.0f} µs in Redis"


def _redis_cpu(pages: list[Page]) -> float:
    with servers.redis_server() as (client, _):
        (run := Run(client, "bench", 1)).create()
        (worker := Membership(run, "worker", _LEASE_TIME)).join(0, settings=RunSettings())
        before = servers.redis_cpu(client)
        for sequence, first in enumerate(range(0, len(pages), _SYNC_PAGES), 1):
            commits = [Commit(pages[first : first + _SYNC_PAGES], token=binary(first.to_bytes(10)))]
            worker.sync(
                Sync(
                    worker="worker", sequence=sequence, lease_time=_LEASE_TIME, first_lease=1, commits=commits
                )
            )
        return servers.redis_cpu(client) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=5_000_000, help="a multiple of 100")
    count = parser.parse_args().items
    print(measure_summary(), flush=True)
    print(measure_diff(count))


if __name__ == "__main__":
    main()
