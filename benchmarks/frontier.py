"""Measures Redis alone, with simulated workers that speak the real protocol."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from itertools import count, islice
from statistics import median
from typing import Any

import redis
from scrapy import Request
from scrapy.utils.test import get_crawler
from scrapy_redis.queue import PriorityQueue

from crawlfleet_frontier.membership import Membership
from crawlfleet_frontier.messages import (
    Child,
    Commit,
    HostReport,
    Item,
    Lease,
    Page,
    RunSettings,
    Sync,
    entry,
)
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import HostLimits, State
from crawlfleet_worker.serialization.fingerprints import digest
from crawlfleet_worker.serialization.requests import RequestCodec

from . import servers, site
from .spiders import Plain

HOST = "shop.example"
_LEASE_TIME = 3_600_000
_BATCH = 25  # What a worker at 500 pages a second commits at a time.


class SimulatedWorker:
    def __init__(self, run: Run, name: str) -> None:
        self._name, self._membership, self._sequence = name, Membership(run, name, _LEASE_TIME), 0
        self._membership.join(0, settings=RunSettings(HostLimits(concurrency=10_000)))
        self._first_lease = 1
        self.leases: list[Lease] = []
        self.state = State()

    def sync(self, commits: list[Commit], want: int = 0) -> None:
        message = Sync(
            worker=self._name,
            sequence=self._sequence + 1,
            lease_time=_LEASE_TIME,
            first_lease=self._first_lease,
            want=want,
            commits=commits,
            hosts={HOST: HostReport(0, 0, want, 0)} if want else {},
        )
        reply = self._membership.sync(message)
        self._sequence, self.leases, self.state = message.sequence, reply.leases, reply.state
        self._first_lease += len(self.leases)

    def commit_pages(self, pages: Iterable[Page], at_a_time: int) -> None:
        remaining = iter(pages)
        while batch := list(islice(remaining, at_a_time)):
            self.sync([Commit(batch, token=binary(digest(b"%d" % time.monotonic_ns())))])


def _new_run(client: redis.Redis) -> Run:
    (run := Run(client, "bench", 1)).create()
    return run


def _used(client: redis.Redis) -> int:
    """The bytes in keys, without clients' buffers and scripts."""
    return sum(client.memory_usage(key, samples=0) or 0 for key in client.scan_iter(count=1000))


def _requests(spider: Plain, total: int) -> Iterator[Request]:
    for page in range(total):
        url, referrer = (f"https://www.shop.test{site.path_of(one)}" for one in (page, page // site.LINKS))
        yield Request(url, spider.parse, headers={"Referer": referrer}, meta={"depth": 3})


def _spider() -> Plain:
    return Plain.from_crawler(get_crawler(Plain, {"TWISTED_REACTOR": None}))


def payload_of(url: str, referrer: str) -> bytes:
    request = Request(url, (spider := _spider()).parse, headers={"Referer": referrer}, meta={"depth": 3})
    return RequestCodec(spider).encode(request)


def queued_bytes(total: int = 100_000) -> dict[str, float]:
    """For each queued request with a URL of 51 characters, a Referer, a callback and a depth."""
    spider = _spider()
    codec = RequestCodec(spider)
    with servers.redis_server() as (client, _):
        children = (Child(HOST, "0", entry(codec.encode(request))) for request in _requests(spider, total))
        SimulatedWorker(_new_run(client), "one").commit_pages((Page([child]) for child in children), 1000)
        ours = _used(client)
        client.flushall()
        queue = PriorityQueue(pipeline := client.pipeline(transaction=False), spider, "%(spider)s:requests")
        for request in _requests(spider, total):
            queue.push(request)
        pipeline.execute()
        return {"crawlfleet": ours / total, "scrapy-redis": _used(client) / total}


def seen_bytes(totals: tuple[int, ...] = (1_000_000, 10_000_000)) -> dict[str, float]:
    results = {}
    with servers.redis_server() as (client, _):
        worker, done = SimulatedWorker(_new_run(client), "one"), 0
        for total in totals:
            worker.commit_pages(
                (Page(fingerprint=binary(digest(b"%d" % n))) for n in range(done, total)), 2000
            )
            results[f"crawlfleet at {total:,}"], done = _used(client) / total, total
        client.flushall()
        for first in range(0, totals[0], 10_000):  # As scrapy-redis keeps them: a set of SHA-1s in hex.
            client.sadd("seen", *(hashlib.sha1(b"%d" % n).hexdigest() for n in range(first, first + 10_000)))
        return results | {f"scrapy-redis at {totals[0]:,}": _used(client) / totals[0]}


def snapshot_milliseconds(total: int = 1_000_000, hosts: int = 10_000) -> float:
    payload = entry(RequestCodec(spider := _spider()).encode(next(_requests(spider, 1))))
    with servers.redis_server() as (client, _):
        run = _new_run(client)
        pages = (
            Page([Child(f"host{host}.example", "0", payload)] * (total // hosts)) for host in range(hosts)
        )
        SimulatedWorker(run, "one").commit_pages(pages, 50)
        times = []
        for _ in range(100):
            started = time.perf_counter()
            if run.snapshot().state.queued != total:
                raise RuntimeError("the queue is not whole")
            times.append(time.perf_counter() - started)
        return 1000 * median(times)


def pages_per_redis_second(links: int, workers: int = 50, total: int = 100_000) -> float:
    """Each page gives an item and one new request; the rest of its `links` are repeats that reach Redis."""
    payload = entry(RequestCodec(spider := _spider()).encode(next(_requests(spider, 1))))
    item, numbers = Item(binary(b'{"url":"%b","title":"A page"}' % (b"u" * 51))), count(site.LINKS)

    def child(number: int) -> Child:
        return Child(HOST, "0", payload, binary(digest(b"%d" % number)), to_front=True)

    def page() -> Page:
        newest = next(numbers)
        return Page(
            [child(newest), *(child(newest * link // links) for link in range(1, links))], [item], 200
        )

    with servers.redis_server("--appendonly", "yes") as (client, _):
        run = _new_run(client)
        fleet = [SimulatedWorker(run, f"worker-{number}") for number in range(workers)]
        fleet[0].commit_pages([Page([Child(HOST, "0", payload)] * (2 * workers * _BATCH))], 1)
        started = servers.redis_cpu(client)
        while (pages := run.snapshot().state.pages) < total:
            for worker in fleet:
                worker.sync([Commit([page()], lease.number) for lease in worker.leases], _BATCH)
        return pages / (servers.redis_cpu(client) - started)


def measure(scale: float) -> dict[str, Any]:
    return {
        "queued_bytes": queued_bytes(round(30_000 * scale)),
        "seen_bytes": seen_bytes((round(1_000_000 * scale),)),
        "snapshot_milliseconds": snapshot_milliseconds(),
        "pages_per_redis_second": {
            str(links): pages_per_redis_second(links, total=round(30_000 * scale))
            for links in (1, site.LINKS)
        },
    }
