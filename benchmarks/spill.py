"""Passes a queue that is larger than Redis through it, beside a queue that fits.

`python -m benchmarks.spill [REQUESTS]`. Simulated workers queue every request, and only then lease and commit
them. The real mover runs in a process of its own, with a folder as the store. Below the full size, the hosts
and Redis's room for data shrink in proportion. It exits with 1 if it misses a target.
"""

import hashlib
import multiprocessing
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from crawlfleet_frontier import memory_use, server
from crawlfleet_frontier.errors import Full
from crawlfleet_frontier.messages import Child, Commit, Page, entry
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_handover.spilling import Mover
from crawlfleet_store.store import open_store

from . import servers
from .frontier import SimulatedWorker, payload_of

_MB = 2**20
_REQUESTS, _HOSTS, _POD, _LEAST_SHARE = 10_000_000, 10_000, 512 * _MB, 0.7
_MAXMEMORY, _ALLOCATOR = int(0.6 * _POD), "dirty_decay_ms:100"  # As the operator sets them.
_OVERHEAD = 8 * _MB  # What does not shrink with the queue: Redis itself, Lua and the clients' buffers.
_WORKERS, _LINKS, _PAGES_A_COMMIT, _LEASES = 4, 50, 20, 250
_STALL_SECONDS = 120

# A URL of 51 characters. Its random part keeps the segments from compressing better than real ones.
_HOST, _NUMBER, _NOISE = b"hhhhh", b"NNNNNNNNN", b"X" * 12
_URL = (b"https://www.%b.test/item/%b/%b/" % (_HOST, _NUMBER, _NOISE)).decode()
_PAYLOAD = payload_of(_URL, "https://www.shop.test/catalogue/kitchen/page-12.html")
_NUMBER_AT = slice(_PAYLOAD.index(_NUMBER), _PAYLOAD.index(_NUMBER) + len(_NUMBER))
_TEMPLATE = (
    _PAYLOAD.replace(b"%", b"%%").replace(_HOST, b"%05d").replace(_NUMBER, b"%09d").replace(_NOISE, b"%b")
)


@dataclass
class Pass:
    requests: int
    queued: int  # At one time.
    stored: int  # Of those.
    memory: memory_use.MemoryUse  # At that time.
    times_leased: Counter[int]  # How many requests were leased how often.
    committed: int
    left: int
    seconds_in: float
    seconds_out: float
    redis_cpu: float
    peak: int

    @property
    def rate(self) -> float:
        return self.requests / (self.seconds_in + self.seconds_out)

    def row(self, title: str) -> str:
        rates = (self.requests / self.seconds_in, self.requests / self.seconds_out, self.rate)
        cells = (self.queued, self.stored, *rates, 1e6 * self.redis_cpu / self.requests, self.peak / _MB)
        return f"| {title} | {' | '.join(f'{cell:,.0f}' for cell in cells)} |"


def _digest(number: int) -> bytes:
    return hashlib.md5(b"%d" % number, usedforsecurity=False).digest()[:10]


def _child(number: int, host: int) -> Child:
    fingerprint = _digest(number)
    payload = _TEMPLATE % (host, number, fingerprint[:6].hex().encode())
    return Child(f"www.{host:05}.test", "0", entry(payload), binary(fingerprint), to_front=True)


def _sync(worker: SimulatedWorker, commits: list[Commit], want: int = 0) -> None:
    deadline = time.monotonic() + _STALL_SECONDS
    while True:
        try:
            return worker.sync(commits, want)
        except Full:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _queue(worker: SimulatedWorker, firsts: range, total: int, hosts: int) -> None:
    """Each page links to its own host, and the hosts take turns, so that all queues grow together."""
    for first in firsts:
        starts = range(first, min(first + _LINKS * _PAGES_A_COMMIT, total), _LINKS)
        pages = [
            Page(
                [
                    _child(number, start // _LINKS % hosts)
                    for number in range(start, min(start + _LINKS, total))
                ]
            )
            for start in starts
        ]
        _sync(worker, [Commit(pages, token=binary(_digest(first)))])


def _drain(worker: SimulatedWorker, times_leased: bytearray, lock: threading.Lock) -> None:
    fetched, moved_at = [Page(status=200)], time.monotonic()
    while time.monotonic() - moved_at < _STALL_SECONDS:
        _sync(worker, [Commit(fetched, lease.number) for lease in worker.leases], _LEASES)
        with lock:
            for lease in worker.leases:
                times_leased[int(lease.payload[_NUMBER_AT])] += 1
        if worker.leases:
            moved_at = time.monotonic()
        elif worker.state.queued and worker.state.phase == "running":
            time.sleep(0.01)
        else:
            return


def _move(url: str, folder: str, is_ready: threading.Event) -> None:
    """In two loops, as in a worker."""

    def loop(*steps: Callable[[], bool]) -> None:
        while True:
            if not any([step() for step in steps]):  # noqa: C419
                time.sleep(0.05)

    mover = Mover(Run(server.connect(url), "bench", 1), open_store(folder, create=True).dataset("bench", 1))
    threading.Thread(target=loop, args=[mover.refill], daemon=True).start()
    is_ready.set()
    loop(mover.spill, mover.sweep)


@contextmanager
def _moving(url: str) -> Iterator[None]:
    context = multiprocessing.get_context("spawn")
    with TemporaryDirectory() as folder:
        process = context.Process(target=_move, args=(url, folder, is_ready := context.Event()))
        process.start()
        try:
            is_ready.wait(_STALL_SECONDS)
            yield
        finally:
            process.kill()
            process.join()


class _Peak(threading.Thread):
    """Redis's highest resident memory, and the most that a rewrite of its append-only file has copied."""

    def __init__(self, client: redis.Redis) -> None:
        super().__init__(daemon=True)
        self._client, self._copied, self._is_over = client, 0, threading.Event()
        self.start()

    def run(self) -> None:
        while not self._is_over.wait(0.5):
            self._copied = max(self._copied, self._client.info("persistence")["aof_last_cow_size"])

    def result(self) -> int:
        self._is_over.set()
        self.join()
        status = Path(f"/proc/{self._client.info('server')['process_id']}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0]) + self._copied


def pass_through(total: int, hosts: int, maxmemory: int) -> Pass:
    options = ("--appendonly", "yes", "--maxmemory", str(maxmemory), "--maxmemory-policy", "noeviction")
    with (
        servers.redis_server(*options, JE_MALLOC_CONF=_ALLOCATOR) as (client, port),
        ThreadPoolExecutor(_WORKERS) as pool,
    ):
        (run := Run(client, "bench", 1)).create()
        workers = [SimulatedWorker(run, f"worker-{number}") for number in range(_WORKERS)]
        firsts, times_leased, lock = (
            range(0, total, _LINKS * _PAGES_A_COMMIT),
            bytearray(total),
            threading.Lock(),
        )
        with _moving(f"redis://127.0.0.1:{port}"):
            peak, started = _Peak(client), time.monotonic()
            list(
                pool.map(lambda at: _queue(workers[at], firsts[at::_WORKERS], total, hosts), range(_WORKERS))
            )
            turned, full, memory = time.monotonic(), run.snapshot().state, memory_use.read(run)
            list(pool.map(lambda worker: _drain(worker, times_leased, lock), workers))
            ended, empty = time.monotonic(), run.snapshot().state
        return Pass(
            requests=total,
            queued=full.queued,
            stored=full.spill.stored if full.spill else 0,
            memory=memory,
            times_leased=Counter(times_leased),
            committed=empty.pages,
            left=empty.queued + empty.leased,
            seconds_in=turned - started,
            seconds_out=ended - turned,
            redis_cpu=servers.redis_cpu(client),
            peak=peak.result(),
        )


def main(total: int) -> None:
    scale = total / _REQUESTS
    hosts, maxmemory = max(1, round(scale * _HOSTS)), int(_OVERHEAD + scale * (_MAXMEMORY - _OVERHEAD))
    print(f"{hosts:,} hosts, and a maxmemory of {maxmemory / _MB:,.0f} MB")
    print("| Queue | Queued at once | In the store | In/s | Out/s | Both/s | Redis's µs each | Peak MB |")
    print("| --- " * 8 + "|")
    passes = []
    for title, size in (("Fits", total // 10), ("Spills", total), ("Fits, again", total // 10)):
        passes.append(pass_through(size, hosts, maxmemory))
        print(passes[-1].row(title), flush=True)
    before, large, after = passes
    print(f"With all queued, Redis held {large.memory.total_in_words()}: {large.memory.parts_in_words()}")
    share = large.rate / ((before.rate + after.rate) / 2)
    targets = {
        "Every request was queued at one time": all(one.queued == one.requests for one in passes),
        "Only the large queue spilled": large.stored and not before.stored and not after.stored,
        "Each request was leased once": all(one.times_leased == {1: one.requests} for one in passes),
        "Each lease was committed": all((one.committed, one.left) == (one.requests, 0) for one in passes),
        f"Redis's peak of {large.peak / _MB:.0f} MB is within the pod's {_POD // _MB}": large.peak <= _POD,
        f"The rate, {share:.0%} of that in memory, is at least {_LEAST_SHARE:.0%}": share >= _LEAST_SHARE,
    }
    for target, is_met in targets.items():
        print(f"{'yes' if is_met else 'NO '} {target}")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else _REQUESTS)
