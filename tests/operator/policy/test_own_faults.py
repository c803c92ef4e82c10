"""The status of a Crawl whose reconcile keeps failing."""

import pytest
from msgspec.structs import replace

from crawlfleet_frontier.state import Outcome
from crawlfleet_operator.policy.own_faults import with_fault
from kit.crawls import Simulation

HEALTH = {"Ready", "Reconciling", "Stalled"}


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"seeded": True, "workers": 1}, "OperatorFailed"),
        ({"outcome": Outcome(True, "finished")}, "finished"),
    ],
)
def test_it_is_stalled_until_a_reconcile_succeeds_and_an_outcome_stands(state, reason):
    simulation = Simulation()
    sound = simulation.step(state=state)

    failing = with_fault(sound, "secrets is forbidden", simulation.now)

    (health,) = (one for one in failing.conditions if one.type in HEALTH and one.status == "True")
    assert (health.type, failing.phase, failing.reason) == ("Stalled", sound.phase, reason)
    assert "secrets is forbidden" in health.message
    assert with_fault(failing, "in other words", simulation.now) == failing
    simulation.crawl = replace(simulation.crawl, status=failing)
    assert simulation.step(state=state) == sound
