"""What a worker and the frontier say to each other. Times are in milliseconds.

A field of type `Raw` holds bytes wrapped by `scripts.binary`.
"""

from typing import Literal

import msgspec
from msgspec import Raw, Struct, field

from .scripts import binary
from .state import Drop, HostLimits, Inbox, State

DIGEST_BYTES = 10


def entry(payload: bytes) -> Raw:
    """A new queue entry. A payload is a msgpack array that starts with the URL and the referrer."""
    return binary(b"\0" + payload)


def seed_payload(seed: bytes) -> bytes:
    return msgspec.msgpack.encode((seed.decode(errors="replace")[:2000], "", seed))


def seed_of(payload: bytes) -> bytes:
    return msgspec.msgpack.decode(payload, type=tuple[str, str, bytes])[2]


class RunSettings(Struct):
    """The settings that Redis applies for the fleet, and that the operator scales by."""

    limits: HostLimits = HostLimits()
    own_limits: dict[str, HostLimits] = field(default_factory=dict)
    idle_time: float = 0
    worker_concurrency: int = 16  # The downloads that one worker runs at once.
    inbox: Inbox | None = None
    waits_for_seeds: bool = False
    single_worker: bool = False


class Child(Struct, omit_defaults=True, gc=False):
    """A request to queue."""

    host: str
    priority: str  # An integer. Lua's numbers would round a large one.
    entry: Raw
    fingerprint: Raw | None = None
    to_front: bool = False
    even_if_seen: bool = False
    max_age: float | None = None  # It is skipped if its page was remembered less than this long ago.
    # Unless it was remembered before this second. With 0, a later request for the page may give the time.
    modified: float | None = None
    wait: float = 0
    host_pages: int | None = None  # It is dropped if its host has been given this many.
    report_drop: bool = False  # If the dupefilter drops it, it is kept for `dropped.take`.


class Item(Struct, omit_defaults=True, gc=False):
    json: Raw
    original: Raw | None = None  # What JSON cannot carry, for workers alone to read.
    key: Raw | None = None  # A digest. Of the items that share one, the first alone is stored.
    shape: int | None = None  # Its number in `Page.shapes`.


class Push(Struct, omit_defaults=True, gc=False):
    """An item for the list of a scrapy-redis consumer."""

    list: str
    data: Raw
    key: Raw | None = None


class Record(Struct, omit_defaults=True, gc=False):
    """A write to one of the crawl's tables: see records.py."""

    table: str
    key: Raw
    value: Raw | None = None  # None deletes the key.


class Failure(Struct, omit_defaults=True):
    reason: str
    attempts: int
    priority: str
    payload: Raw  # What `retry` queues.
    host: str | None = None  # None for a seed.
    unless_followed: bool = False  # The page is a redirect, and no failure if its one child is queued.


# "pages" has the status of each page, and "replaced" that of each response that gave no page, such as one
# that was retried. "refused" has the pages that the site refused and that are not on the failure list.
CountKind = Literal[
    "pages",
    "replaced",
    "refused",
    "blocked_hosts",
    "exceptions",
    "download_errors",
    "dropped_items",
    "ignored_requests",
]


class Count(Struct, omit_defaults=True):
    """How often something happened. The fields after `place` describe its first time."""

    name: str
    count: int
    place: str = ""  # A file and line of the user's code.
    message: str = ""
    url: str = ""
    traceback: str = ""


class Page(Struct, omit_defaults=True):
    """What one request gave."""

    children: list[Child] = []
    items: list[Item] = []
    status: int | None = None
    failure: Failure | None = None
    # For a request that ran without being queued: it counts if its parent does, and if it is new.
    parent: int | None = None
    fingerprint: Raw | None = None
    pushes: list[Push] = []
    remember: Raw | None = None  # The fingerprint by which later runs skip the page.
    counts: dict[CountKind, dict[str, Count]] = {}  # By a key made of the name and the place.
    records: list[Record] = []
    is_skipped: bool = False  # A plugin has kept it from being fetched, because it was stored before.
    shapes: dict[str, int] = {}  # Of its items, for the field summary: see lua/features/fields.lua.
    url: str | None = None  # For that summary's examples.
    captures: list[Raw] | None = None  # For the archive: see captures.py. None without FLEET_ARCHIVE.
    refused_by: dict[str, int] = {}  # The requests that each drop has refused: its own, or its links.


class Commit(Struct, omit_defaults=True):
    """Pages that count together and once: while their lease holds, or the first time of their token."""

    pages: list[Page]
    lease: int | None = None
    token: Raw | None = None


class Backoff(Struct, gc=False):
    time: float
    most: float
    doubles: bool  # For each back-off since the host last served a page.
    cause: str | None = None


class HostFeedback(Struct, omit_defaults=True, gc=False):
    """What a worker has learnt of a host."""

    backoff: Backoff | None = None
    has_recovered: bool = False
    throttle: float | None = None  # AutoThrottle's new delay.
    crawl_delay: float | None = None
    limits: dict[str, float] | None = None  # Fields of `HostLimits` that the spider has set.


class HostReport(Struct, omit_defaults=True, gc=False):
    """What a worker has and needs of one host."""

    slots: int  # Those that the worker keeps.
    held: int  # Its downloads for the host, under way or waiting.
    ahead: int  # How many more than its slots it can get through soon.
    starts_needed: int  # The start times that it lacks; below zero, those that it has to spare.
    feedback: HostFeedback | None = None


class LooseCaptures(Struct):
    """Captures of downloads that belong to no page. Redis takes each once, by its number."""

    writer: str  # One for each process.
    after: int  # How many of the writer's come before these. If Redis has fewer, it refuses the sync.
    captures: list[Raw]


class Sync(Struct, kw_only=True):
    worker: str
    sequence: int  # One more than in the last `join` or `sync`.
    lease_time: float
    first_lease: int  # The number for the first new lease. A worker never uses one twice.
    parts: int = 0  # How many have gone ahead of it: see staging.py.
    is_staged: bool = False  # The pages of its commits are among those.
    want: int = 0
    may_lease: bool = True
    exporting: bool = False  # The leader is writing the feeds of a closing run, so `stop` must wait for it.
    may_lead: bool = True
    full: bool = False
    commits: list[Commit] = []
    given_back: list[int] = []
    hosts: dict[str, HostReport] = {}
    shared: dict[str, Raw] = {}
    shared_lasts: dict[str, float] = {}  # For those of `shared` that Redis is to drop in time.
    shared_version: int = 0
    warnings: list[tuple[str, str]] = []  # Each is a key and a message.
    drops: dict[str, Drop] = {}  # Those that Redis has lost.
    activity: str | None = None  # What the worker is waiting for, as a sentence.
    lists: list[str] = []  # Those that its pushes may name.
    incremental: bool = False  # Item keys hold across runs.
    pause_engines: bool | None = None  # The spider has called `engine.pause()`, or `unpause()`.
    captures: LooseCaptures | None = None  # Always there under FLEET_ARCHIVE.
    # From the leader alone.
    checkpoint: Raw | None = None  # A shared value that counts in the same step as the commits.
    seeded: bool = False
    finish_idle_since: int | None = None


class Lease(Struct, gc=False):
    number: int
    host: str | None  # None for a seed.
    payload: bytes


class Grant(Struct, gc=False):
    """What a worker may use of one host, until its next sync."""

    slots: int
    share: int  # The most slots that one worker should keep. 0 during a back-off.
    delay: float
    start_times: list[float] = []  # From now.
    limits: dict[str, float] | None = None  # As in `HostFeedback`.


class Reply(Struct):
    now: int
    wait: float  # Until it is worth asking again, if no wake-up comes first.
    grants: dict[str, Grant]
    shared_version: int
    refused: list[int] = []  # Indexes of the commits that did not count.
    state: State = field(default_factory=State)
    leases: list[Lease] = []
    shared: dict[str, bytes] = {}
