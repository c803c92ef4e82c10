"""Work that outlasts a request: what it tells meanwhile, and when it ends."""

import json
from threading import Event

import pytest

from crawlfleet import Unavailable
from crawlfleet._browsing.items import search_items
from crawlfleet._runs.stored import stored_run
from crawlfleet_console.tasks import Task, Tasks
from crawlfleet_store.store import open_store
from kit.made_runs import MadeRun
from kit.members import new_run
from kit.waiting import wait_until


def ask(tasks, key, work):
    return tasks.ask(key, lambda: Task(work, None, is_kept=False))


def test_a_search_tells_how_far_it_has_looked_and_a_screen_of_huge_items_is_cut_short(shared_redis, tmp_path):
    store = open_store(str(tmp_path), create=True)
    made = MadeRun(new_run(shared_redis.url), store, "long")
    for first in range(0, 5000, 1000):
        made.add(*("Éclair" if number in (7, 4500) else number for number in range(first, first + 1000)))
    for _ in range(20):
        made.add("x" * 2**20)
    made.end()
    run = stored_run(store, "long", 1)

    steps = list(search_items(run, "éCL", 0, 50))
    assert [(one.reached, len(one.rows), one.is_at_end) for one in steps] == [
        (0, 0, False),
        (2000, 1, False),
        (4000, 1, False),
        (5020, 2, True),
    ]
    assert [(number, json.loads(text)["n"]) for number, text in steps[-1].rows] == [
        (8, "Éclair"),
        (4501, "Éclair"),
    ]
    *_, huge = search_items(run, "", 5000, 50)
    assert (len(huge.rows), huge.reached, huge.is_at_end) == (16, 5016, False)


def test_a_search_that_newer_ones_have_replaced_ends():
    tasks, has_ended = Tasks(), Event()

    def endless(_, report):
        try:
            while not has_ended.wait(0.01):
                report("halfway")
        finally:
            has_ended.set()

    wait_until(lambda: ask(tasks, "first", endless) == (None, "halfway"), "its progress")
    for key in range(4):
        ask(tasks, key, lambda *_: has_ended.wait())
    wait_until(has_ended.is_set, "the end of the first")


def test_work_that_met_an_outage_is_tried_again():
    tasks = Tasks()

    def away(*_):
        raise Unavailable("the store is away")

    with pytest.raises(Unavailable):
        wait_until(lambda: ask(tasks, "same", away)[0], "the fault")
    wait_until(lambda: ask(tasks, "same", lambda *_: "back")[0] == "back", "the result")
