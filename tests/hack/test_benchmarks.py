"""`make bench` refuses a wrong crawl, and mixes no readings that do not belong together."""

import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

# Only for these imports: the repository's folders have the same names as those of the tests.
with patch.object(sys, "path", [*sys.path, str(Path(__file__).parents[2])]):
    from benchmarks import expected, report, shop
    from benchmarks.journal import Journal
    from benchmarks.workloads import WORKLOADS

SHOP = replace(WORKLOADS["shop"], pages=3)
PATHS = [shop.path_of(page) for page in range(3)]
ITEMS = [{"url": f"https://shop.test{path}"} | shop.item_at(path) for path in PATHS]


@pytest.mark.parametrize(
    ("served", "items", "fault"),
    [
        (PATHS[1:], ITEMS[1:], "2 requests for 2 pages, of 3"),
        (PATHS + PATHS[:1], ITEMS, "4 requests for 3 pages"),
        (PATHS, ITEMS[1:], "2 items for 2 pages"),
        (PATHS, ITEMS[1:] + ITEMS[1:2], "3 items for 2 pages"),
        (PATHS, [ITEMS[0] | {"price": None}, *ITEMS[1:]], "'price': None"),
    ],
)
def test_a_crawl_counts_only_with_each_page_and_its_item_once(served, items, fault):
    assert expected.check(SHOP, PATHS, ITEMS) is None
    assert fault in expected.check(SHOP, served, items)


def test_an_interrupted_run_goes_on_and_says_so(tmp_path):
    first = Journal(tmp_path / "journal.json", lambda: "this code")
    first.step("one", lambda: "before")
    second = Journal(tmp_path / "journal.json", lambda: "this code")

    assert [second.step(name, lambda: "after") for name in ("one", "two")] == ["before", "after"]
    assert "one unbroken run" in report.provenance("make bench", 1, first.sittings)
    assert "not unbroken" in report.provenance("make bench", 1, second.sittings)


def test_readings_of_other_code_are_not_taken_up(tmp_path):
    Journal(tmp_path / "journal.json", lambda: "old code").step("one", lambda: "before")
    journal = Journal(tmp_path / "journal.json", lambda: "new code")

    assert journal.step("one", lambda: "after") == "after"
    assert journal.sittings == 1


def test_a_run_stops_if_the_code_changes_under_it(tmp_path):
    journal = Journal(tmp_path / "journal.json", iter(["old code", "new code"]).__next__)

    with pytest.raises(SystemExit, match="changed during the run"):
        journal.step("one", lambda: "mixed")
    assert "one" not in journal
