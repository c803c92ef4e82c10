import json

from crawlfleet._changes.comparing import Comparison
from crawlfleet._records import Change


def compared(old, new, *options):
    comparison = Comparison(*((json.dumps(item).encode() for item in side) for side in (old, new)), *options)
    return list(comparison), comparison


def test_items_are_matched_by_key_whatever_their_order_and_that_of_their_fields():
    old = [{"id": 1, "a": 1, "b": {"c": 1, "d": 1}}, {"id": 2, "a": 1, "b": 2}, {"id": 3}]
    new = [{"id": 4}, {"b": 2, "a": 1, "id": 2}, {"id": 1, "a": True, "b": {"c": 1, "d": 2}, "e": None}]

    changes, comparison = compared(old, new, ["id"])

    assert changes == [
        Change("changed", {"id": 1}, old[0], new[2], ("a", "b.d", "e")),
        Change("removed", {"id": 3}, old[2], None),
        Change("added", {"id": 4}, None, new[0]),
    ]
    assert comparison.counts == {"added": 1, "changed": 1, "removed": 1, "unchanged": 1}
    assert (comparison.changed_fields, comparison.notes) == ({"a": 1, "b.d": 1, "e": 1}, [])


def test_ignored_fields_change_nothing_and_a_misspelt_one_is_named():
    old, new = (
        [{"id": n, "at": at, "offers": [{"at": at, "price": at * n}]} for n in (0, 1)] for at in (1, 2)
    )

    changes, comparison = compared(old, new, ["id"], ["at", "offers[].at", "tiem"])

    assert changes == [Change("changed", {"id": 1}, old[1], new[1], ("offers",))]
    assert comparison.notes == ['No item has the field "tiem", which is to be ignored.']


def test_repeated_keys_and_items_with_no_key_all_count():
    old = [{"id": 1, "v": 1}] * 3 + [{"v": 1}, {"v": 2}, {"v": 2}]
    new = [{"id": 1, "v": 1}, {"id": 1, "v": 2}, {"v": 1}, {"v": 3}]

    _, comparison = compared(old, new, ["id"])

    assert comparison.counts == {"added": 1, "changed": 1, "removed": 3, "unchanged": 2}
    assert "missing from 5 items" in comparison.notes[0]
    assert compared(old, new)[1].counts == {"added": 2, "removed": 4, "unchanged": 2}


def test_whatever_scrapy_writes_as_json_can_be_compared():
    odd = [{"id": "\ud800", "v": float("nan")}, {"id": 2**70, "v": "é"}, {"id": [1], "v": {}}]

    assert compared(odd, odd, ["id"])[0] == []
    assert len(compared(odd, [one | {"v": 1} for one in odd], ["id"])[0]) == 3
