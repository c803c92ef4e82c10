"""Workers with no Scrapy, which speak the frontier's protocol."""

from uuid import uuid4

from msgspec import msgpack

from crawlfleet_frontier import server
from crawlfleet_frontier.membership import Membership
from crawlfleet_frontier.messages import Child, Commit, Page, RunSettings, Sync, entry
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary

HOUR = 3_600_000


def new_run(redis_url, crawl=None):
    run = Run(server.connect(redis_url), crawl or uuid4().hex, 1)
    run.create()
    return run


def request(url):
    return entry(msgpack.encode([url, ""]))


class Member:
    def __init__(self, run, name="worker", settings=None):
        self.run, self.name, self.membership = run, name, Membership(run, name, HOUR)
        self.sequence, self._first_lease, self.last_message = 0, 1, None
        self.membership.join(0, settings=settings or RunSettings())

    def sync(self, *, staged=False, even_if_full=False, on_progress=lambda: None, **fields):
        message = Sync(
            worker=self.name,
            sequence=self.sequence + 1,
            lease_time=HOUR,
            first_lease=self._first_lease,
            **fields,
        )
        reply = self.membership.sync(
            message, staged=staged, even_if_full=even_if_full, on_progress=on_progress
        )
        self.sequence, self.last_message = message.sequence, message
        self._first_lease += len(reply.leases)
        return reply

    def rejoin(self, holding):
        self.sequence += 2
        return self.membership.join(self.sequence, holding)

    def commit(self, *pages):
        """Under a token of its own."""
        return self.sync(commits=[Commit(list(pages), token=binary(uuid4().bytes[:10]))], may_lease=False)

    def queue(self, urls, host="shop.test", priority=0, **options):
        urls = list(urls)
        for first in range(0, len(urls), 2000):
            self.commit(
                Page(
                    [
                        Child(host, str(priority), request(url), **options)
                        for url in urls[first : first + 2000]
                    ]
                )
            )
