"""A queue that spills gives its requests in the order of one that does not, whatever befalls its movers."""

import copy
import random
from collections import Counter, defaultdict, deque
from itertools import count

import pytest
from msgspec import msgpack

from crawlfleet_frontier import spill
from crawlfleet_frontier.messages import Child, Commit, Page, RunSettings
from crawlfleet_frontier.server import Memory
from crawlfleet_frontier.state import HostLimits
from crawlfleet_handover import spilling
from crawlfleet_store.errors import Unavailable
from crawlfleet_store.queue_segments import QueueSegments
from kit.datasets import dataset_in
from kit.members import Member, new_run, request

HOSTS, PRIORITIES = ("a.test", "b.test:8080", "c.test"), (0, 0, 0, 5, -3)
LIMIT = 128 * 1024  # What the movers are told. It makes chunks of a few requests.


class Killed(BaseException):
    pass


class World:
    """Before and after each call that a mover makes to Redis or the store, anything may happen."""

    def __init__(self, seed, redis, folder, monkeypatch):
        self.random, self.redis, self.numbers = random.Random(seed), redis, count()
        self.run, self.dataset = new_run(redis.url), dataset_in(folder)
        self.worker = Member(self.run, settings=RunSettings(limits=HostLimits(concurrency=1000)))
        self.queues = {host: defaultdict(deque) for host in HOSTS}
        self.used, self.depth, self.saved, self.reached = 0, 0, [], Counter()
        self.is_calm = False
        monkeypatch.setattr(self.run, "memory", lambda: Memory(self.used, LIMIT))
        monkeypatch.setattr(spill, "hold", lambda run, *_: run.snapshot().state)  # Every mover is at work.
        monkeypatch.setattr(spill.durability, "lasts_until", self.make_durable)
        for name in ("shorten_heads", "draft", "write", "plan_refill", "refill"):
            monkeypatch.setattr(spill, name, self.troubled(name, getattr(spill, name)))
        for name in ("names", "write", "read", "delete"):
            monkeypatch.setattr(QueueSegments, name, self.troubled(name, getattr(QueueSegments, name), True))

    def troubled(self, name, function, may_fail=False):
        def call(*arguments, **options):
            self.trouble(f"before {name}", may_fail)
            result = function(*arguments, **options)
            self.trouble(f"after {name}", may_fail)
            return result

        return call

    def trouble(self, point, may_fail):
        lot = 1 if self.is_calm else self.random.random()
        if lot < 0.04:
            self.reached[f"killed {point}"] += 1
            raise Killed
        if lot < 0.08 and may_fail:
            raise Unavailable("it is away")
        if lot < 0.3 and self.depth == 1:  # It is frozen.
            for _ in range(4):
                self.step()

    def step(self):
        actions = self.add, self.lease, self.spill, self.refill, self.sweep, self.save, self.roll_back
        self.random.choices(actions, (5, 4, 5, 6, 1, 2, 1))[0]()
        waiting = sum(len(one) for queues in self.queues.values() for one in queues.values())
        assert (state := self.run.snapshot().state).queued == waiting
        assert not state.outcome

    def add(self):
        children, way = [], self.random.choice((0, 0, 0.5, 1))
        for _ in range(self.random.randint(1, 40)):
            host, priority = self.random.choice(HOSTS), self.random.choice(PRIORITIES)
            url = f"/{next(self.numbers)}/" + "x" * self.random.choice((100, 100, 600))
            children.append(Child(host, str(priority), request(url), to_front=self.random.random() < way))
            queue = self.queues[host][priority]
            (queue.appendleft if children[-1].to_front else queue.append)(url)
        self.worker.commit(Page(children))

    def lease(self):
        leases = self.worker.sync(want=self.random.randint(1, 50)).leases
        for lease in leases:
            queues = self.queues[lease.host]
            highest = max(priority for priority in queues if queues[priority])
            assert msgpack.decode(lease.payload)[0] == queues[highest].popleft()
        self.worker.sync(commits=[Commit([Page()], lease.number) for lease in leases], may_lease=False)

    def move(self, action, used):
        self.depth, self.used = self.depth + 1, used * LIMIT
        try:
            action(spilling.Mover(self.run, self.dataset, grace=0))
        except Killed:
            pass
        finally:
            self.depth -= 1

    def spill(self):
        self.move(spilling.Mover.spill, 0.9)

    def refill(self):
        self.move(spilling.Mover.refill, self.random.choice((0.1, 0.8, 1)))

    def sweep(self):
        self.move(spilling.Mover.sweep, 0.1)

    def save(self):
        keys = self.redis.client.keys(self.run.key("*"))
        dumps = {key: self.redis.client.dump(key) for key in keys}
        self.saved.append((dumps, copy.deepcopy(self.queues), self.worker.sequence))

    def roll_back(self):
        if self.saved:
            del self.saved[self.random.randrange(len(self.saved)) + 1 :]
            dumps, queues, self.worker.sequence = self.saved[-1]
            self.queues = copy.deepcopy(queues)
            self.redis.client.delete(*self.redis.client.keys(self.run.key("*")))
            for key, dump in dumps.items():
                self.redis.client.restore(key, 0, dump)
            self.reached["a rollback"] += 1

    def make_durable(self, run):
        """Redis may come back behind just before it writes to its disk, and may never get to that."""
        if not self.is_calm and self.random.random() < 0.3:
            self.roll_back()
        if not self.is_calm and self.random.random() < 0.3:
            return 0
        self.saved.clear()
        return float("inf")

    def drain(self):
        self.is_calm = True
        for _ in range(1000):
            if not self.run.snapshot().state.queued:
                break
            self.refill()
            self.lease()
        self.sweep()


@pytest.mark.parametrize("seed", [1, *(pytest.param(one, marks=pytest.mark.slow) for one in range(2, 9))])
def test_requests_come_once_and_in_order_through_kills_freezes_and_rollbacks(
    seed, shared_redis, tmp_path, monkeypatch
):
    world = World(seed, shared_redis, tmp_path, monkeypatch)
    world.dataset.objects.put("test/1/manifest.json", b"")
    for _ in range(400):
        world.step()
    world.drain()

    state = world.run.snapshot().state
    assert not any(one for queues in world.queues.values() for one in queues.values())
    assert (state.queued, state.useful_concurrency, state.spill.behind, state.spill.stored) == (0, 0, 0, 0)
    assert state.spill.written > 100 and world.reached["a rollback"] > 5 and len(world.reached) > 10
    assert world.dataset.objects.paths("test/queue") == []
    for kind in ("backlog*", "loose*", "segments", "drafts", "queue:*"):
        assert shared_redis.client.keys(world.run.key(kind)) == []
