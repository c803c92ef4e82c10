"""What a Crawl's status says while queued requests cannot move to or from its store."""

import pytest

from crawlfleet_frontier.state import Spill
from kit.crawls import WithStore

CAUSE = "the store does not answer"
SPILLED = {"store": "s3://datasets", "seeded": True, "workers": 1, "pages": 9, "spill": Spill(100, 100)}


@pytest.mark.parametrize(
    ("state", "is_stalled"),
    [({"queued": 150}, False), ({"queued": 100}, True), ({"queued": 150, "full": True}, True)],
    ids=["heads are left", "heads are empty", "Redis is full"],
)
def test_a_spill_fault_is_named_and_stalls_a_run_that_cannot_go_on(state, is_stalled):
    crawl = WithStore(store={})
    for seen in (None, None, SPILLED | state):
        crawl.step(state=seen)

    status = crawl.step(state=SPILLED | state | {"spill_fault": CAUSE})
    conditions = {one.type: one for one in status.conditions}
    assert (conditions["StoreReady"].status, conditions["StoreReady"].reason) == ("False", "StoreUnavailable")
    assert CAUSE in conditions["StoreReady"].message
    assert (conditions["Stalled"].status == "True") == is_stalled
    if is_stalled:
        assert status.reason == "StoreUnavailable" and CAUSE in status.message

    status = crawl.step(state=SPILLED | {"queued": 150})
    assert {"Ready", "StoreReady"} <= {one.type for one in status.conditions if one.status == "True"}
