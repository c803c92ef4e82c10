"""The short forms of the chaos runs without Kubernetes, and their judgement."""

from collections import Counter
from random import Random

import pytest

from chaos import command, fleet
from chaos.outcome import Answer, Outcome, plan

A, B, B_AGAIN, C = Answer("/a", 1), Answer("/b", 2), Answer("/b", 3), Answer("/c", 4)


def outcome_with(table):
    return Outcome({"/a", "/b"}, [A, B, B_AGAIN, C], {"dataset": [A, B], "table": table}, Counter())


@pytest.mark.slow
def test_the_output_file_has_each_page_once_after_every_kind_of_fault():
    outcome = command.crawl(seed=1, faults=len(command.SHARES))

    assert outcome.problems() == []
    assert outcome.figures["Items that Redis forgot"]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_dataset_a_table_an_archive_and_its_replay_equal_the_sites_ledger():
    outcome = fleet.crawl(seed=1, faults=20)

    assert outcome.problems() == []
    assert outcome.figures["Kills in a spill"] and outcome.figures["Kills in a refill"]


def test_a_page_fetched_again_is_counted_but_no_problem():
    outcome = outcome_with([B, A])

    assert (outcome.problems(), outcome.counts()["Pages fetched twice"]) == ([], 1)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ([A], "1 missing pages, such as /b"),
        ([A, B, B], "1 repeated pages"),
        ([A, B, C], "1 rows of no page"),
        ([A, Answer("/b", 9)], "1 answers that the site never gave"),
        ([A, B_AGAIN], "1 answers that the first output lacks"),
    ],
)
def test_each_wrong_result_is_a_problem(table, problem):
    assert f"the table has {problem}" in outcome_with(table).problems()[0]


def test_a_seed_fixes_the_faults_and_even_a_short_plan_has_every_kind():
    shares = {"worker": 10, "redis": 4, "store": 1}
    first, again, other = (plan(Random(seed), shares, 45) for seed in (1, 1, 2))

    assert first == again != other
    assert Counter(first) == {"worker": 30, "redis": 12, "store": 3}
    assert set(first[:3]) == set(shares)
