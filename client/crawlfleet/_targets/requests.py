"""What a command asks of the operator by an annotation, and how it waits for the answer."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

from crawlfleet_frontier.ending import PATIENCE_SECONDS
from crawlfleet_operator.names import STOP_ANNOTATION, WAKE_ANNOTATION, WAKE_REDIS_ANNOTATION
from crawlfleet_operator.status import condition_of

from .._errors import Error, Forbidden, Unavailable
from .._records import ENDED
from .._wording import Notify
from .resource import CrawlResource

_NO_REDIS = "its Redis cannot be reached"
_QUEUED = "it was waiting for its turn"
_WAKE_SECONDS = 180
_END_SECONDS = 60


def wake(crawl: CrawlResource) -> None:
    with suppress(Forbidden, Unavailable):  # The change is made, and the operator also looks by itself.
        crawl.annotate({WAKE_ANNOTATION: datetime.now(UTC).isoformat(), STOP_ANNOTATION: None})


def wake_redis(crawl: CrawlResource, notify: Notify) -> None:
    """Also a Redis that is still awake, which might fall asleep during the caller's work."""
    before = crawl.status.get("wakeRequest")
    crawl.annotate({WAKE_REDIS_ANNOTATION: uuid4().hex})
    if crawl.status.get("redisAsleep"):
        notify(f"Waking the Redis of {crawl.name}")
    deadline = time.monotonic() + _WAKE_SECONDS
    while crawl.status.get("wakeRequest") == before:  # Another caller's request serves as well.
        if time.monotonic() > deadline:
            raise Unavailable(
                f"the Redis of {crawl.name} has not woken in {_WAKE_SECONDS} s. "
                f"`kubectl describe crawl {crawl.name}` may say why."
            )
        time.sleep(0.5)
        crawl.read()


def ask_for_end(crawl: CrawlResource, number: int) -> None:
    crawl.annotate({STOP_ANNOTATION: str(number)})


def stop_without_redis(crawl: CrawlResource, *, at_once: bool) -> tuple[int, str] | None:
    """A Redis that is only restarting is waited for, since with it the run can end cleanly."""
    number: int = crawl.status.get("run", 0)
    is_live = crawl.status.get("startTime") and crawl.status["phase"] != "Queued"
    patience = PATIENCE_SECONDS if is_live and not at_once else 0
    if not (obstacle := _obstacle(crawl, number, patience)):
        return None
    ask_for_end(crawl, number)
    if lasting := _obstacle(crawl, number, _END_SECONDS):
        what = "Redis is away" if lasting == _NO_REDIS else lasting
        raise Error(f"Crawl {crawl.name}: {what}, and the operator has not ended the run.")
    has_ended = any(past["run"] == number for past in crawl.status.get("runs", []))
    return (number, obstacle) if has_ended else None


def _obstacle(crawl: CrawlResource, number: int, seconds: float) -> str | None:
    """What keeps that run from being stopped in Redis, if it stays so and under way for so long."""
    deadline = time.monotonic() + seconds
    while True:
        status = crawl.status
        if not number or status["run"] != number or status["phase"] in ENDED:
            return None
        is_queued = status["phase"] == "Queued" or status.get("redisAsleep")
        awaits_store = condition_of(crawl.body, "StoreReady", "False") and not status.get("startTime")
        if not is_queued and not awaits_store and not condition_of(crawl.body, "RedisReachable", "False"):
            return None
        if time.monotonic() >= deadline:
            return _QUEUED if is_queued else "its store is not ready" if awaits_store else _NO_REDIS
        time.sleep(0.5)
        crawl.read()
