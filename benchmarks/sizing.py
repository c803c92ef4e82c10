"""`python -m benchmarks.sizing` measures the bytes that docs/guides/sizing-redis.md plans with."""

import os
from collections.abc import Iterable
from tempfile import TemporaryDirectory

from msgspec import Raw

from crawlfleet_frontier import memory_use
from crawlfleet_frontier.messages import Child, Item, Page, entry
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_handover.spilling import Mover
from crawlfleet_store.store import open_store

from . import servers
from .frontier import SimulatedWorker, payload_of

_READINGS = 200


def _measure(what: str, count: int, pages: Iterable[Page]) -> None:
    with servers.redis_server() as (client, _):

        def used() -> int:
            client.script_flush("SYNC")  # Redis 8 counts Lua's garbage too.
            client.connection_pool.disconnect()
            return int(client.info("memory")["used_memory"])

        (run := Run(client, "0" * 36, 1)).create()  # As long as a Crawl's UID, which is in every key.
        worker, before = SimulatedWorker(run, "one"), used()
        worker.commit_pages(pages, 1000)
        grown, started = used() - before, servers.redis_cpu(client)
        for _ in range(_READINGS):
            use = memory_use.read(run)
        milliseconds = 1000 * (servers.redis_cpu(client) - started) / _READINGS
        estimate = sum(size for name, size in use.parts().items() if name != "other")
        print(f"| {what} | {grown / count:,.1f} | {estimate / count:,.1f} | {milliseconds:.2f} |")


def _measure_index(request: Raw, hosts: int = 200, rounds: int = 30, links: int = 50) -> None:
    """What Redis keeps of the requests that have spilled."""
    with servers.redis_server("--maxmemory", "16mb") as (client, _), TemporaryDirectory() as folder:
        (run := Run(client, "0" * 36, 1)).create()
        worker, mover = (
            SimulatedWorker(run, "one"),
            Mover(run, open_store(folder, create=True).dataset("bench", 1)),
        )
        for _ in range(rounds):
            worker.commit_pages(
                (Page([Child(f"www.host{host}.test", "0", request)] * links) for host in range(hosts)), 20
            )
            while mover.spill():
                pass
        keys = [*client.keys("*:backlog*"), run.key("segments")]
        index, spill = (
            sum(client.memory_usage(key, samples=0) or 0 for key in keys),
            run.snapshot().state.spill,
        )
        assert spill
        print(f"| {spill.stored:,} requests in the store | {index / spill.stored:,.1f} | | |")


def main() -> None:
    request = entry(payload_of(*["https://www.shop.test/".ljust(51, "x")] * 2))
    item = Item(binary(b'"%b"' % (b"x" * 398)))
    print("| One of | Bytes | The status's estimate | Redis's ms for that |", "| --- " * 4 + "|", sep="\n")
    _measure("A million seen URLs", n := 10**6, (Page(fingerprint=binary(os.urandom(10))) for _ in range(n)))
    _measure("100,000 queued requests", n := 10**5, [Page([Child("shop.test", "0", request)])] * n)
    _measure("100,000 items of 400 bytes", n, [Page(items=[item])] * n)
    hosts = (Page([Child(f"www.host{host}.test", "0", request)]) for host in range(n))
    _measure("100,000 hosts, each with one request", n, hosts)
    _measure_index(request)


if __name__ == "__main__":
    main()
