"""Sends Redis the captures of downloads that belong to no page, such as robots.txt and media files."""

from collections import deque
from itertools import islice
from uuid import uuid4

from msgspec import Raw

from crawlfleet_frontier.messages import LooseCaptures, Sync
from crawlfleet_frontier.scripts import binary

from ..interface.context import SyncRequests

_KEPT = 1000


class LooseSender:
    """Any later page may use such a download, from a cache in this process, and nothing tells which does.

    So each is in Redis before anyone gets its response, and the first sync after a rollback brings the latest
    again. If Redis has lost more than those, it refuses the sync, and the process ends with its caches.
    """

    def __init__(self, sync: SyncRequests) -> None:
        self._sync, self._writer = sync, uuid4().hex
        self._latest, self._added, self._taken = deque[Raw](), 0, 0

    async def send(self, capture: bytes) -> None:
        self._latest.append(binary(capture))
        number = self._added = self._added + 1
        while self._taken < number:
            self._sync.within(0)
            await self._sync.next()

    def before_sync(self, message: Sync) -> None:
        unsent = list(islice(reversed(self._latest), self._added - self._taken))[::-1]
        message.captures = LooseCaptures(self._writer, self._taken, unsent)

    def after_sync(self, message: Sync) -> None:
        assert message.captures
        self._taken = message.captures.after + len(message.captures.captures)
        while len(self._latest) > _KEPT + self._added - self._taken:
            self._latest.popleft()

    def on_rollback(self) -> None:
        self._taken = self._added - len(self._latest)
