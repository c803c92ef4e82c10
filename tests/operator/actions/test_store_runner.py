"""The operator's decisions and tasks, on a real Redis and a store in a folder. No worker seals anything."""

import asyncio
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from msgspec.structs import replace

from crawlfleet_frontier import renaming, runs, server
from crawlfleet_frontier.messages import Item, Page
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover.copying import HandOver
from crawlfleet_operator import names
from crawlfleet_operator.actions import store_runner
from crawlfleet_operator.actions.store_checks import StoreChecks
from crawlfleet_operator.crawl import Store
from crawlfleet_operator.observation.run_reader import RunReader
from crawlfleet_operator.observed import Access, Observed, StoreAccess
from crawlfleet_operator.policy.decide import decide
from crawlfleet_operator.policy.runs import expires_at
from crawlfleet_operator.status import Status
from crawlfleet_store import ownership
from crawlfleet_store.store import open_store
from kit.crawls import crawl
from kit.datasets import items_in
from kit.members import Member


class Operator:
    """One Crawl's reconciles without Kubernetes. Its `store.url` is a folder."""

    def __init__(self, redis_url, namespace="team", status=None, **spec):
        made = crawl(**spec)
        metadata = replace(made.metadata, namespace=namespace, uid=str(uuid4()))
        self.crawl = replace(made, metadata=metadata, status=status or made.status)
        self.redis_url, self.client, self.ahead = redis_url, server.connect(redis_url), 0

    def edit(self, **changes):
        self.crawl = replace(self.crawl, spec=replace(self.crawl.spec, **changes))

    def annotate(self, name, value):
        self.crawl = replace(self.crawl, metadata=replace(self.crawl.metadata, annotations={name: value}))

    def settle(self, seconds=0):
        """As an operator that has just started. Returns the status once it has stopped changing."""
        self.ahead += seconds
        return asyncio.run(self._settle())

    def commit(self, *numbers):
        self.member = Member(Run(self.client, self.crawl.metadata.uid, self.settle().run))
        self.member.commit(Page(items=[Item(binary(b"%d" % number)) for number in numbers]))

    def finish(self, outcome=None):
        """As a worker of release 0.1.0 does, which knows no store."""
        self.member.run.stop("finished")
        self.member.sync()
        self.member.membership.leave(outcome or Outcome(True, "finished"))
        return self.settle()

    def run(self, *numbers):
        if self.crawl.status.has_ended:
            self.edit(run=self.crawl.spec.run + 1)
        self.commit(*numbers)
        return self.finish()

    async def _settle(self):
        reader, unchanged = RunReader(), 0
        runner = store_runner.StoreRunner(
            self.crawl.metadata, StoreChecks(), asyncio.Semaphore(), lambda: None
        )
        now = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=self.ahead)
        for _ in range(40):
            observed = self._observe(reader, runner.result)
            plan = decide(self.crawl, observed, None, now)
            if plan.ending and reader.end(self.crawl, plan.ending):
                continue
            unchanged = unchanged + 1 if plan.status == self.crawl.status else 0
            self.crawl = replace(self.crawl, status=plan.status)
            runner.follow(plan.store_task, observed)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
            if unchanged == 2:
                reader.close()
                return plan.status
        raise AssertionError(f"the status keeps changing: {self.crawl.status}")

    def _observe(self, reader, result):
        status = self.crawl.status
        unreadable = reader.forget() if status.redis_asleep else reader.read(self.redis_url, self.crawl)
        return Observed(
            access=Access(self.redis_url),
            state=reader.state,
            unreadable=unreadable,
            redis_answers=not status.redis_asleep,
            unsealed_runs=reader.unsealed_runs,
            found_runs=reader.found_runs,
            store=StoreAccess(status.store.place, status.store.url) if status.store else StoreAccess(),
            store_result=result,
        )


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path / "store"), create=True)


@pytest.fixture
def start(start_redis, store):
    redis = start_redis()
    return lambda **spec: Operator(redis.url, **{"store": {"url": store.url}} | spec)


@pytest.fixture
def outage(tmp_path):
    """Takes the store away, or brings it back."""
    here, away = tmp_path / "store", tmp_path / "away"
    return lambda: here.rename(away) if here.exists() else away.rename(here)


def listed(status):
    return [(past.run, past.items) for past in status.runs]


def test_a_wrong_store_holds_the_run_until_it_is_put_right_and_then_an_edit_waits(start, store, tmp_path):
    operator = start(store={"url": str(tmp_path / "mistyped")})
    held = operator.settle()
    assert (held.phase, held.reason, held.desired_workers) == ("Pending", "StoreUnsuitable", 0)
    assert held.is_stalled and "mistyped" in held.message

    operator.edit(store=Store(store.url))
    assert operator.settle().desired_workers == 1
    operator.commit(1)
    other = open_store(str(tmp_path / "other"), create=True)
    operator.edit(store=Store(other.url))
    assert operator.settle().reason == "EditDeferred"
    assert operator.finish().store.url == store.url
    assert listed(operator.run(2, 3)) == [(2, 2)]
    assert [items_in(store.dataset("shop", 1)), items_in(other.dataset("shop", 2))] == [[1], [2, 3]]


def test_a_run_is_finishing_until_its_store_is_back(start, store, outage):
    operator = start(ttlSecondsAfterFinished=0)
    operator.commit(1, 2)
    outage()
    held = operator.finish()
    assert (held.phase, held.reason, held.desired_workers) == ("Finishing", "StoreUnsuitable", 0)
    assert operator.settle(3600) == held

    outage()
    ended = operator.settle()
    assert (ended.phase, ended.sealed, ended.store_fault) == ("Succeeded", True, None)
    assert expires_at(operator.crawl.spec, ended)
    assert items_in(store.dataset("shop", 1)) == [1, 2]


@pytest.mark.parametrize("has_finished", [False, True])
def test_a_deadline_ends_a_run_whose_store_is_away_and_redis_waits_for_the_seal(
    start, store, outage, has_finished
):
    operator = start(activeDeadlineSeconds=600, ttlSecondsAfterFinished=0)
    operator.commit(1, 2)
    outage()
    if has_finished:
        operator.finish()
    operator.settle(610)
    ended = operator.settle(3600)
    assert (ended.phase, ended.reason, ended.sealed, ended.redis_asleep) == (
        "Failed",
        "DeadlineExceeded",
        False,
        False,
    )
    assert not expires_at(operator.crawl.spec, ended)

    outage()
    assert operator.settle().sealed
    assert operator.settle(15).redis_asleep
    assert store.dataset("shop", 1).manifest().seal.reason == "DeadlineExceeded"
    assert items_in(store.dataset("shop", 1)) == [1, 2]


def test_stop_ends_a_run_that_is_finishing_while_its_store_is_away(start, outage):
    operator = start()
    operator.commit(1)
    outage()
    operator.finish()
    operator.annotate(names.STOP_ANNOTATION, "1")

    assert operator.settle().reason == "ForcedStop"


def test_a_run_that_is_stopped_before_its_store_answers_takes_no_number_of_the_stores(start, store, outage):
    start().run(1)
    outage()
    operator = start()
    operator.annotate(names.STOP_ANNOTATION, str(operator.settle().run))
    assert operator.settle().reason == "ForcedStop"
    assert operator.settle(15).redis_asleep

    outage()
    stopped = operator.settle()
    assert (stopped.run, stopped.phase, stopped.sealed) == (2, "Failed", False)
    assert listed(operator.run(3)) == [(1, 1), (2, 0), (3, 1)]


def test_a_run_that_redis_loses_is_sealed_with_what_the_store_has(start, store):
    operator = start()
    operator.commit(1, 2)
    HandOver(operator.member.run, store.dataset("shop", 1), "worker").step(flush=True)
    runs.delete(operator.client, operator.crawl.metadata.uid)
    lost = operator.settle()

    assert (lost.phase, lost.reason, lost.sealed) == ("Failed", "StateLost", True)
    assert operator.settle(15).redis_asleep
    assert store.dataset("shop", 1).manifest().seal.shortfall
    assert items_in(store.dataset("shop", 1)) == [1, 2]


def test_adding_a_store_moves_every_run_before_the_next_pushes_one_out_and_keep_runs_prunes(start, store):
    operator = start(store=None)
    for number in range(1, 6):
        operator.run(number)
    operator.edit(store=Store(store.url))
    assert listed(operator.run(6)) == [(number, 1) for number in range(1, 7)]
    assert [items_in(store.dataset("shop", number)) for number in (1, 5)] == [[1], [5]]

    assert operator.settle(15).redis_asleep
    store.dataset("shop", 2).delete()
    operator.annotate(names.WAKE_ANNOTATION, "after runs --delete")
    assert [past.run for past in operator.settle().runs] == [1, 3, 4, 5, 6]

    dataset = store.dataset("shop", 5)
    manifest, version = dataset.read()
    dataset.publish(replace(manifest, continues=4), version)
    operator.edit(store=Store(store.url, keep_runs=2))
    pruned = operator.settle()
    assert [past.run for past in pruned.runs] == [one.run for one in store.manifests("shop")] == [4, 5, 6]
    assert pruned.redis_asleep


def test_keep_runs_leaves_the_last_good_run_however_many_fail_after_it(start, store):
    operator = start(store=Store(store.url, keep_runs=1))
    operator.run(1)
    for number in 2, 3:
        operator.edit(run=operator.crawl.spec.run + 1)
        operator.commit(number)
        status = operator.finish(Outcome(False, "BelowBaseline"))

    assert [past.run for past in status.runs] == [one.run for one in store.manifests("shop")] == [1, 3]


@pytest.mark.parametrize("backup", ["no status", "in mid-run", "at rest"])
def test_a_restored_crawl_finds_its_datasets_and_goes_on_above_them(start, store, backup):
    first = start()
    first.commit(1)
    statuses = {"no status": None, "in mid-run": first.settle()}
    first.finish()
    statuses["at rest"] = first.settle(15)
    first.run(2, 2)
    first.edit(run=2)
    first.commit(3)

    restored = start(status=statuses[backup], schedule="@yearly", store={"url": store.url, "keepRuns": 1})
    found = restored.settle()
    assert listed(found) == [(1, 1), (2, 2), (3, 0)]
    assert (found.run, found.reason, found.sealed) == (3, "StateLost", True)
    assert listed(restored.run(4)) == [(4, 1)]
    assert first.finish().reason == "StoreTaken"


def keys_of(operator):
    uid = operator.crawl.metadata.uid.encode()
    return {key.replace(uid, b"") for key in operator.client.scan_iter() if uid in key}


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_a_restored_redis_gives_its_runs_to_the_new_uid_and_the_last_goes_on(
    start, monkeypatch, is_cut_short
):
    first = start(store=None)
    first.run(1)
    first.edit(run=1)
    first.commit(2, 3)
    before = keys_of(first)

    restored = start(store=None, status=Status(restoring=True), run=1)
    if is_cut_short:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(renaming, "islice", lambda *_: 1 / 0)
            restored.settle()
    found = restored.settle()

    assert (found.run, found.items, found.has_ended, listed(found)) == (2, 2, False, [(1, 1)])
    assert (keys_of(first), keys_of(restored)) == (set(), before)
    state = Run(restored.client, restored.crawl.metadata.uid, 2).snapshot().state
    assert state.began_as == first.crawl.metadata.uid


def test_a_new_crawl_on_a_reused_volume_starts_from_nothing(start):
    start(store=None).run(1)

    found = start(store=None).settle()

    assert (found.run, found.items, found.has_ended) == (1, 0, False)


@pytest.mark.parametrize("is_sealed", [True, False])
def test_a_restored_redis_is_remembered_only_if_the_store_has_all_of_its_runs(start, is_sealed):
    first = start()
    first.commit(1)
    if is_sealed:
        first.finish()

    restored = start(status=Status(restoring=True))
    found = restored.settle()
    assert (found.run, found.reason) == (1, "finished" if is_sealed else "StateLost")
    assert restored.run(2).run == 2
    assert runs.numbers(restored.client, restored.crawl.metadata.uid) == ([1, 2] if is_sealed else [2])


def test_two_namespaces_neither_mix_nor_delete_each_others_runs(start, store):
    (ours := start()).run(1)
    theirs = start(namespace="other")
    refused = theirs.settle()
    assert (refused.reason, refused.desired_workers) == ("StoreTaken", 0)
    assert 'namespace "team"' in refused.message

    ownership.delete_owned(store, "shop", theirs.crawl.metadata.uid)
    assert items_in(store.dataset("shop", 1)) == [1]
    ownership.delete_owned(store, "shop", ours.crawl.metadata.uid)
    assert listed(theirs.run(5, 6)) == [(1, 2)]
