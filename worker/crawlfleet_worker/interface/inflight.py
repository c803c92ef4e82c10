"""A request from its lease to its commit, and the commit that gathers what it gives."""

from dataclasses import dataclass, field
from typing import Any

from scrapy import Request
from scrapy.utils.httpobj import urlparse_cached

from crawlfleet_frontier.messages import Commit, Count, CountKind, Lease, Page
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.summary import OTHERS

from ..runtime.errors import publishable

# A request with this in its `meta` is queued even if it was seen, and is seen from then on.
# So is a redirect that leads back to it, as after a check for cookies.
REFETCH = "_fleet_refetch"

# In `meta`: when the page last changed, in seconds since 1970. If an earlier run stored the page before then,
# an incremental run queues the request, even after it has skipped another for the same page.
MODIFIED = "_fleet_modified"

# An `InFlight.error` starts with this if its request cannot be made from what the queue holds.
UNREADABLE = "unreadable request"

_MOST_KEYS, _LONGEST_TEXT = 20, 300


def host_of(request: Request) -> str:
    """The name under which the fleet queues a request and limits its downloads."""
    slot = request.meta.get("download_slot")
    return str(slot) if slot is not None else urlparse_cached(request).hostname or ""


@dataclass(slots=True, eq=False)
class PendingCommit:
    """What counts together or not at all: a leased request with its local requests, or output under a token.

    A local request is one that cannot be serialised. It skips the queue, and runs on its parent's worker.
    """

    lease: Lease | None = None
    token: bytes | None = None
    pages: list[Page] = field(default_factory=list)
    unfinished: int = 0
    size: int = 0  # The bytes that it has gathered.
    overhead: int = 0  # The most that Redis needs beside those, for the queues of its requests.
    fingerprints: set[bytes] = field(default_factory=set)  # Those that Redis has once it is committed.
    local_fingerprints: set[bytes] = field(default_factory=set)
    trusts_cache: bool = False  # It left out a request because the seen cache had it.
    abandoned: bool = False  # It goes back to the queue in place of being committed.

    def add(self, request: Request | None = None, host: str | None = None) -> "InFlight":
        self.pages.append(page := Page())
        self.unfinished += 1
        return InFlight(self, page, len(self.pages) - 1, request, host)

    def message(self) -> Commit:
        return Commit(
            self.pages, self.lease.number if self.lease else None, binary(self.token) if self.token else None
        )


@dataclass(slots=True, eq=False)
class InFlight:
    commit: PendingCommit
    page: Page  # What the request has given so far.
    index: int  # Of the page, in the commit.
    request: Request | None  # None for a seed, and for output with no lease.
    host: str | None
    is_start: bool = False  # Its requests are start requests: it stands for a seed, or for `start()`.
    chose_slot: bool = False  # The request named its `download_slot` itself.
    result: Any = None  # The response, the failure, or the request that replaces this one.
    has_output: bool = False
    size: int = 0  # The bytes of its page.
    error: str | None = None
    stored: frozenset[bytes] = frozenset()  # Digests of what an earlier, failed try has committed.

    @property
    def is_local(self) -> bool:
        return self.index > 0

    def count(
        self,
        kind: CountKind,
        name: str,
        place: str = "",
        *,
        message: str = "",
        url: str = "",
        traceback: str = "",
    ) -> None:
        """Adds to the run's summary, when and if the page is committed."""
        counts, name = self.page.counts.setdefault(kind, {}), _short(name)
        key = f"{name} {place}"
        if key not in counts and len(counts) >= _MOST_KEYS:
            key = ""
        if key not in counts:
            url = url or (self.request.url if self.request else "")
            counts[key] = (
                Count(name, 0, place, _short(message), _short(url), traceback) if key else Count(OTHERS, 0)
            )
            self.commit.size += len(traceback) + 3 * _LONGEST_TEXT
        counts[key].count += 1


def _short(text: str) -> str:
    return " ".join(publishable(text).split())[:_LONGEST_TEXT]
