"""A worker of an earlier release does not pass over rules that it does not know."""

import pytest

from compatibility.versions import each_release


@each_release
@pytest.mark.parametrize(
    ("rules", "name"),
    [
        ({"sitemaps": True}, "sitemaps"),
        ({"extract": [{"fields": {"text": {"markdown": "main"}}}]}, "markdown"),
    ],
)
def test_an_old_worker_refuses_a_new_rule_by_name(release, start_fleet, rules, name):
    fleet = start_fleet(rules=rules, env=release.variables)

    assert fleet.workers[0].wait(90) == 1
    assert f"unknown field `{name}`" in fleet.log
