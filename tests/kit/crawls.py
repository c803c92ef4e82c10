"""The operator's decisions, played step by step on a clock that the test moves."""

from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from crawlfleet_frontier.state import State
from crawlfleet_operator import names
from crawlfleet_operator.children import children
from crawlfleet_operator.config import Config, StoreConfig
from crawlfleet_operator.observed import Access, Observed, StoreAccess, StoreResult
from crawlfleet_operator.policy.decide import decide
from crawlfleet_operator.resource import Crawl

CONFIG = Config(
    namespace="ops",
    image="stock:1",
    browser_image="browser:1",
    redis_image="redis:8",
    store=StoreConfig("store:1", "20Gi", "512Mi"),
)


def crawl(**spec):
    metadata = {"name": "shop", "namespace": "team", "uid": "u-1"}
    return msgspec.convert({"metadata": metadata, "spec": spec}, Crawl)


class Simulation:
    """It starts with the first reconcile done."""

    def __init__(self, at="2026-01-05T12:00:00Z", **spec):
        self.crawl, self.now, self.events = crawl(**spec), datetime.fromisoformat(at).astimezone(UTC), []
        self._surplus_since = None
        self.step()

    def edit(self, **changes):
        self.crawl = replace(self.crawl, spec=replace(self.crawl.spec, **changes))

    def step(self, seconds=0, state=None, **observed):
        """`state` holds the fields of the run's state. Returns the new status."""
        self.now += timedelta(seconds=seconds)
        if state is not None:
            ended = {"phase": "done", "ended_at": self.now.timestamp() * 1000} if "outcome" in state else {}
            state = State(**({"useful_concurrency": 10**9, "started_at": 1000} | ended | state))
        plan = decide(self.crawl, Observed(state=state, **observed), self._surplus_since, self.now)
        self.crawl, self._surplus_since = replace(self.crawl, status=plan.status), plan.surplus_since
        self.events, self.ending = self.events + plan.events, plan.ending
        self.store_task = plan.store_task
        return plan.status


class WithStore(Simulation):
    """The store does each task at once."""

    store_task = None

    def step(self, seconds=0, state=None, **observed):
        store = self.crawl.status.store
        usual = {
            "store": StoreAccess(store and store.place),
            "store_result": self.store_task and StoreResult(self.store_task),
            "redis_answers": state is not None,
            "unsealed_runs": 0 if state else None,
        }
        return super().step(seconds, state, **usual | observed)

    def ask_for_redis(self, value):
        metadata = replace(self.crawl.metadata, annotations={names.WAKE_REDIS_ANNOTATION: value})
        self.crawl = replace(self.crawl, metadata=metadata)

    def child(self, kind):
        found = children(self.crawl, Observed(Access("redis://", "password")), CONFIG)
        return next(one for one in found if one["kind"] == kind)["spec"]
