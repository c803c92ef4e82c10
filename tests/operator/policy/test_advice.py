"""A spec that is valid, and likely a mistake, gets one warning."""

import pytest

from crawlfleet_operator.crawl import Redis, SecretKey, Workers
from kit.crawls import Simulation

PLACED = {"node_selector": {"pool": "cache"}, "priority_class_name": "high"}


@pytest.mark.parametrize(
    ("edit", "warnings"),
    [
        ({"workers": Workers(resources={"limits": {"cpu": "500m", "memory": "512m"}})}, ["Write 512Mi."]),
        ({"workers": Workers(resources={"limits": {"cpu": "500m", "memory": 2**29}})}, []),
        (
            {"redis": Redis(url_from=SecretKey("own"), **PLACED)},
            ["redis.nodeSelector, redis.priorityClassName."],
        ),
        ({"redis": Redis(url_from=SecretKey("own"))}, []),
        ({"redis": Redis(**PLACED)}, []),
    ],
)
def test_a_likely_mistake_has_one_event(edit, warnings):
    simulation = Simulation()
    simulation.edit(**edit)
    for _ in range(3):
        simulation.step(1, state={})

    messages = [one.message for one in simulation.events if one.is_warning]
    assert all(message.endswith(end) for message, end in zip(messages, warnings, strict=True))
