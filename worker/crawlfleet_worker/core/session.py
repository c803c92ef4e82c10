"""A worker's session with Redis. It outlasts outages, and detects a Redis that has lost writes."""

from collections.abc import Callable, Iterable
from functools import partial
from secrets import randbits
from typing import NamedTuple

from crawlfleet_frontier.membership import Membership
from crawlfleet_frontier.messages import Reply, RunSettings, Sync

from ..runtime import eventloop
from ..runtime.retrying import call_redis


def first_number() -> int:
    """Where a process starts to number its messages, or its leases.

    A Redis that comes back behind may hold those of an earlier process of the same name, which must not pass
    for this one's. Lua's JSON keeps 14 digits.
    """
    return 1 + randbits(44)


class Rejoined(NamedTuple):
    leases: set[int]  # Those that the worker still holds.
    rolled_back: bool  # Redis may lack something that it had acknowledged.


class RedisSession:
    """Each message has a sequence number, and Redis refuses one that does not follow its last."""

    def __init__(self, membership: Membership, on_attempt: Callable[[], None]) -> None:
        self._membership, self._on_attempt = membership, on_attempt
        self._acknowledged = self._sent = first_number()
        self._run_settings = RunSettings()

    @property
    def next_sequence(self) -> int:
        return self._acknowledged + 1

    async def join(self, run_settings: RunSettings) -> None:
        self._run_settings = run_settings
        join = partial(self._membership.join, 0, (), run_settings, first_sequence=self._acknowledged)
        await call_redis(join, self._on_attempt)

    async def sync(self, message: Sync, *, staged: bool, even_if_full: bool) -> Reply:
        self._on_attempt()
        self._sent = message.sequence
        reply = await eventloop.in_thread(
            partial(
                self._membership.sync,
                message,
                staged=staged,
                even_if_full=even_if_full,
                on_progress=self._on_attempt,
            )
        )
        self._acknowledged = message.sequence
        return reply

    async def rejoin(self, holding: Iterable[int]) -> Rejoined:
        """A restarted Redis has a prefix of its history. If that has our last message, it has all we saw."""
        sequence = self._sent + 2  # Should the last message still arrive, it will not follow this one.
        join = partial(self._membership.join, sequence, list(holding), self._run_settings)
        joined = await call_redis(join, self._on_attempt)
        rolled_back = joined.last_sequence not in (self._acknowledged, self._sent)
        self._acknowledged = self._sent = sequence
        return Rejoined(joined.leases, rolled_back)
