"""The field summary, as Redis counts it and as a `Tally` does."""

import json
import random

import msgspec
import pytest

from crawlfleet_frontier import pending
from crawlfleet_frontier.messages import Commit, Item, Page
from crawlfleet_frontier.scripts import binary
from crawlfleet_handover.fields import tally
from crawlfleet_handover.fields.shapes import shape_of
from crawlfleet_store.fields import Field
from kit.members import Member, new_run


def page_of(url, items, item_class="dict", required=()):
    page = Page(url=url)
    for item in items:
        shape = shape_of(text := json.dumps(item).encode(), item_class, (), required)
        key = binary(str(item["key"]).encode().ljust(10)) if "key" in item else None
        page.items.append(Item(binary(text), key=key, shape=page.shapes.setdefault(shape, len(page.shapes))))
    return page


@pytest.fixture
def member(shared_redis):
    return Member(new_run(shared_redis.url))


@pytest.fixture
def summarise(member):
    """Each item has a page of its own, and both ways of counting must agree."""

    def both(items, classes=None, required=()):
        counted, pages = tally.Tally(required), []
        for number, item in enumerate(items):
            name = classes[number] if classes else "dict"
            counted.add(json.dumps(item).encode(), name, f"/{number}")
            pages.append(page_of(f"/{number}", [item], name, required))
        for first in range(0, len(pages), 25):
            member.commit(*pages[first : first + 25])
        summary = tally.read(member.run)
        assert without_urls(summary) == without_urls(counted.summary())
        if len(items) <= 25:
            assert summary == counted.summary()
        return summary

    return both


def without_urls(summary):
    return {
        name: (
            one.items,
            one.crowded,
            {path: (f.filled, f.types, len(f.empty_at)) for path, f in one.fields.items()},
        )
        for name, one in summary.classes.items()
    }


def test_fields_are_counted_with_their_types_and_the_pages_that_lack_them(summarise):
    summary = summarise(
        [
            {"price": 0, "seller": {"name": "A"}, "offers": [{"sale": False}, {"sale": None}]},
            {"price": " \n", "seller": {"name": ""}, "offers": [], "tags": ["", None]},
            {"price": float("nan"), "seller": None, "tags": [["new"]]},
        ]
    )

    assert summary.classes["dict"].fields == {
        "price": Field(1, {"number": 2, "string": 1}, ("/1", "/2")),
        "seller": Field(1, {"object": 2, "null": 1}, ("/1", "/2")),
        "seller.name": Field(1, {"string": 2}, ("/1", "/2")),
        "offers": Field(1, {"array": 2}, ("/1", "/2")),
        "offers.sale": Field(1, {"boolean": 1, "null": 1}, ("/1", "/2")),
        "tags": Field(1, {"array": 2}, ("/0", "/1")),
    }


def test_odd_names_count_an_item_once(summarise):
    deep = inner = {}
    for _ in range(150):
        inner = inner.setdefault("reply", {})
    odd = {"a.b": 1, "a": {"b": ""}, "": 1, "\0": 1, "\ud800": 1, "*": {"*": 1}, "x" * 300: 1, "deep": deep}

    found = summarise([odd, {}]).classes["dict"]

    assert found.fields["a.b"] == Field(1, {"string": 1, "number": 1}, ("/1",))
    assert set(found.fields) == {"a.b", "a", "", "\0", "?", "*", "*.*", "deep"}
    assert found.crowded == ("*", "deep.*")


def test_names_that_are_data_crowd_out_no_other_field(summarise):
    items = [{"url": "u", "by_sku": {f"sku{n}": {"stock": n}, "total": 1}} for n in range(3000)]
    items[-1]["late"] = {"inner": 1}

    found = summarise(items, required={"by_sku.total"}).classes["dict"]

    filled = {path: one.filled for path, one in found.fields.items()}
    assert filled == {"url": 3000, "by_sku": 3000, "by_sku.total": 3000, "late": 1, "late.inner": 1}
    assert found.crowded == ("by_sku.*",)


def test_names_at_the_top_and_classes_are_bounded_and_a_required_field_is_still_exact(summarise, member):
    items = [{"url": "u", f"sku{n}": {f"size{k}": 1 for k in range(20)}} for n in range(1000)]
    items += [{f"sku{n}": {"size": 1} for n in range(5000)} | {"price": 1}]

    summary = summarise(items + [{}] * 50, ["dict"] * 1001 + [f"Class{n}" for n in range(50)], {"price"})

    found = summary.classes["dict"]
    assert (found.fields["url"].filled, found.fields["price"].filled, found.fields["sku0"].filled) == (
        1000,
        1,
        2,
    )
    assert "*" in found.crowded and len(found.fields) <= 2201
    assert (len(summary.classes), summary.classes["(others)"].items, summary.items) == (21, 31, 1051)
    assert len(msgspec.json.encode(summary)) < 200_000
    assert (
        sum(map(member.run.client.memory_usage, member.run.client.keys(member.run.key("fields:*")))) < 600_000
    )


def test_random_items_are_counted_as_a_plain_count_has_them(summarise):
    choose = random.Random(1).choice
    items = [
        {f"f{k}": choose([1, "", None, "x"]) for k in range(30) if choose([0, 1, 1])} for _ in range(500)
    ]

    for path, found in summarise(items).classes["dict"].fields.items():
        assert found.filled == sum(bool(item.get(path)) for item in items)
        assert len(found.empty_at) == 3 and not any(items[int(url[1:])].get(path) for url in found.empty_at)


def test_only_stored_items_count_also_in_a_staged_commit_and_beside_an_older_worker(member):
    items = [{"key": n % 4500, "price": n if n < 4400 else None} for n in range(5000)]
    commit = Commit([page_of("/large", items)], token=binary(b"0123456789"))
    for _ in range(2):
        member.sync(commits=[commit], staged=True)
        pending.advance(member.run)
    member.commit(Page(items=[Item(binary(b"{}"))]))

    summary = tally.read(member.run)

    assert (summary.items, summary.uncounted) == (4501, 1)
    assert summary.classes["dict"].fields["price"] == Field(4400, {"number": 4400, "null": 100}, ("/large",))
