"""Warns of a setting that is nearly one of the fleet's. A misspelt gate would let every run pass."""

from difflib import get_close_matches

from scrapy.crawler import Crawler

from ..interface import Feature, FleetContext

_PREFIX = "FLEET_"
_NAMES = """
    ARCHIVE ARCHIVE_SECRETS BACKOFF_SECONDS BLOCK_PATTERNS BLOCK_STATUSES BLOOM_CAPACITY BLOOM_ERROR_RATE
    CLOSE_ONCE CONTINUOUS CRAWL DUPEFILTER DUPEFILTER_HEADERS HTTP INCREMENTAL ITEM_KEY LEASE_SECONDS
    LOCAL_STATE
    LOG_FORMAT MAX_BACKOFF_SECONDS MAX_DROP MAX_FAILURE_RATIO MAX_PAGES_PER_HOST MIN_ITEMS MONGO_COLLECTION
    MONGO_DATABASE MONGO_URI NOTIFY_URL POSTGRES_TABLE POSTGRES_URL PROXIES REDIS_URL REQUIRED_FIELDS
    REVALIDATE REVISIT_AFTER RUN SINGLE_WORKER SPEEDUPS STALL_SECONDS START_BACKLOG STORE USER_AGENTS
    VOLUMES WATCH_STATE WORKER
"""
KNOWN = frozenset(_PREFIX + name for name in _NAMES.split())


class MisspeltSettings(Feature):
    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        for name in self.settings:
            if meant := meant_by(str(name)):
                fleet.warn(f"misspelt {name}", f"{name} is no setting of crawlfleet's. Did you mean {meant}?")


def meant_by(name: str) -> str | None:
    """A name that is like none of the fleet's may be the project's own, such as FLEET_SIZE."""
    if name in KNOWN or not name.upper().startswith(_PREFIX):
        return None
    close = get_close_matches(name.upper().removeprefix(_PREFIX), _NAMES.split(), n=1, cutoff=0.75)
    return _PREFIX + close[0] if close else None
