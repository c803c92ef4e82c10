"""A run with a store and a small Redis, with a mover and a worker that need no Scrapy."""

from contextlib import suppress

from msgspec import msgpack

from crawlfleet_frontier.dupefilter import Setup, set_up
from crawlfleet_frontier.errors import Full
from crawlfleet_frontier.messages import Child, Commit, Page, RunSettings, entry
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.server import connect
from crawlfleet_frontier.state import HostLimits
from crawlfleet_handover.attaching import attach
from crawlfleet_handover.spilling import Mover
from crawlfleet_handover.stored_queue import StoredQueue

from .datasets import dataset_in
from .members import Member


class SpillingRun:
    def __init__(self, redis, folder, number=1, persist=False, name="test", filter_by="URL"):
        self.redis, self.folder, self.name = redis, folder, name
        self.run, self.dataset = Run(connect(redis.url), name, number), dataset_in(folder, None, name, number)
        self.run.create()
        attach(self.run, self.dataset)
        set_up(self.run, Setup(filter_by, persist=persist))
        self.mover = Mover(self.run, self.dataset, grace=0)
        self.stored = StoredQueue(self.run, lambda: self.dataset)
        self.join()

    def join(self):
        self.worker = Member(self.run, settings=RunSettings(HostLimits(concurrency=1000)))

    @property
    def state(self):
        return self.run.snapshot().state

    @property
    def segments(self):
        return sorted(self.folder.glob(f"{self.name}/queue/*.zst"))

    def queue(self, urls, padding=0):
        """Nothing spills until Redis has refused a commit. A URL's host is its third part."""
        payloads = [(url.split("/")[2], msgpack.encode([url, "x" * padding])) for url in urls]
        for first in range(0, len(payloads), 200):
            page = Page([Child(host, "0", entry(payload)) for host, payload in payloads[first : first + 200]])
            with suppress(Full):
                self.worker.commit(page)
                continue
            self.spill()
            self.worker.commit(page)

    def spill(self):
        while self.mover.spill():
            pass

    def take(self):
        """The URLs of all that can be leased now, which are committed."""
        urls = []
        while leases := self.worker.sync(want=500).leases:
            commits = [Commit([Page()], lease.number) for lease in leases]
            self.worker.sync(commits=commits, may_lease=False, even_if_full=True)
            urls += (msgpack.decode(lease.payload)[0] for lease in leases)
        return urls

    def drain(self):
        urls = self.take()
        while self.mover.refill():
            urls += self.take()
        return urls
