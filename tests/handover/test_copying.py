"""Whatever is cut short, frozen or rolled back, a dataset ends with exactly what was committed."""

from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from crawlfleet_frontier import ending, items, runs
from crawlfleet_frontier.cursor import Cursor, CursorLost
from crawlfleet_frontier.failures import retry
from crawlfleet_frontier.items import Gap, Rewind
from crawlfleet_frontier.messages import Item, Page
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover import sealing
from crawlfleet_handover.attaching import RunTaken, attach
from crawlfleet_handover.copying import HandOver
from crawlfleet_handover.reading import DatasetReader, log_reader
from crawlfleet_store.dataset import Dataset
from crawlfleet_store.errors import Conflict, Damaged
from crawlfleet_store.folder import Folder
from kit.archives import bodies_in, packed_capture
from kit.datasets import dataset_in, texts_in
from kit.members import Member, new_run

STOPPED = ending.forced_stop("the test is over")


class Killed(Exception):
    pass


class InterruptedFolder(Folder):
    """Before and after each call, its user may die, or freeze while the world goes on."""

    def __init__(self, root, interrupt):
        super().__init__(root, create=True)
        for name in ("get", "put", "swap", "paths", "delete"):
            setattr(self, name, self._interrupted(getattr(Folder(root, create=False), name), interrupt))

    @staticmethod
    def _interrupted(method, interrupt):
        def call(*arguments):
            interrupt()
            result = method(*arguments)
            interrupt()
            return result

        return call


class Crawl:
    """Its items have few different texts, so that a log often differs in one place and agrees after it."""

    def __init__(self, redis, folder, seed, events):
        self.member, self.log, self._random, self._events = (
            Member(new_run(redis.url)),
            [],
            Random(seed),
            events,
        )
        self.run, self.dataset = self.member.run, dataset_in(folder)
        self._risky = Dataset(InterruptedFolder(folder, self._interrupt), self.dataset.folder, "test", 1)
        self._hand_over, self._reader, self._read = None, log_reader(self.run, self.dataset), []

    def go_on(self):
        for _ in range(self._random.randrange(5)):
            self._commit()
            try:
                self._hand_over = self._hand_over or HandOver(self.run, self._risky, self.member.name)
                self._hand_over.step(flush=self._random.random() < 0.7)
            except (Killed, Conflict, CursorLost) as error:
                self._events[type(error)] += 1
                self._hand_over = None
            if self._random.random() < 0.5:
                self._follow()

    def check(self):
        ending.force(self.run, STOPPED)
        assert sealing.seal_ended(self.run, self.dataset)
        while self._follow():
            pass
        manifest = self.dataset.manifest()
        assert texts_in(self.dataset) == self._read == self.log == bodies_in(self.dataset)
        assert (manifest.missing_items, list(items.read(self.run))) == (0, [])
        assert len(self.dataset.objects.paths(f"{self.dataset.folder}/items")) == len(manifest.segments)

    def _commit(self):
        texts = [b"%d" % self._random.randrange(2) for _ in range(self._random.randint(1, 3))]
        captures = [packed_capture(text) for text in texts]
        self.member.commit(Page(items=[Item(binary(text)) for text in texts], captures=captures, status=200))
        self.log += texts

    def _interrupt(self):
        if (chance := self._random.random()) < 0.02:
            raise Killed
        if chance < 0.05:
            self._commit()
            HandOver(self.run, self.dataset, self.member.name).step(flush=True)

    def _follow(self):
        if isinstance(found := self._reader.read(), Rewind):
            self._events[Rewind] += 1
            del self._read[found.position :]
        else:
            self._read += (item.json for item in found)
        return found != []


def test_a_dataset_and_its_reader_follow_kills_frozen_leaders_and_rollbacks(start_redis, new_folder):
    redis, events = start_redis(), Counter()
    crawls = [Crawl(redis, new_folder(), seed, events) for seed in range(12)]
    for _ in range(6):
        redis.client.save()
        saved = [list(crawl.log) for crawl in crawls]
        for crawl in crawls:
            crawl.go_on()
        redis.kill()
        redis.start()
        for crawl, log in zip(crawls, saved, strict=True):
            crawl.log = log
            crawl.run.client.close()
            crawl.member.rejoin([])
            crawl.go_on()
    for crawl in crawls:
        crawl.check()
    assert min(events[kind] for kind in (Killed, Conflict, CursorLost, Rewind)) > 0


@pytest.fixture
def member(shared_redis):
    return Member(new_run(shared_redis.url))


def store_segment(member, dataset, *texts):
    member.commit(Page(items=[Item(binary(text)) for text in texts]))
    HandOver(member.run, dataset, member.name).step(flush=True)


def test_a_damaged_or_missing_file_is_an_error_that_names_it(member, tmp_path):
    dataset = dataset_in(tmp_path)
    store_segment(member, dataset, b"1", b"2")
    store_segment(member, dataset, b"3")
    manifest, folder = dataset.manifest(), tmp_path / dataset.folder
    first, second = (folder / segment.path for segment in manifest.segments)

    for damage in (
        lambda: second.write_bytes(first.read_bytes()),
        lambda: second.write_bytes(b""),
        second.unlink,
    ):
        damage()
        for reader in (DatasetReader(dataset, manifest), log_reader(member.run, dataset)):
            assert len(reader.read()) == 2
            with pytest.raises(Damaged, match=second.name):
                reader.read()
    text = (folder / "manifest.json").read_text()
    for damaged in (text[:-20], text.replace('"items":3', '"items":4'), text.replace('"items/', '"../')):
        (folder / "manifest.json").write_text(damaged)
        with pytest.raises(Damaged, match=r"manifest\.json is damaged"):
            dataset.read()


def test_a_dataset_counts_the_items_that_never_reached_it(member, tmp_path):
    dataset = dataset_in(tmp_path)
    store_segment(member, dataset, b"1", b"2")
    dataset.delete()
    member.commit(Page(items=[Item(binary(b"3"))]))
    Cursor(member.run, member.name, "feed", ["feed"]).move(3)
    member.commit(Page(items=[Item(binary(b"4"))]))
    member.run.stop("finished")
    member.membership.leave(Outcome(True, "finished"))

    assert sealing.seal_ended(member.run, dataset)
    assert (texts_in(dataset), dataset.manifest().missing_items) == ([b"4"], 3)
    assert "lacks 3 of the run's items" in dataset.manifest().seal.shortfall
    assert (
        DatasetReader(dataset, dataset.manifest()).read() == log_reader(member.run, dataset).read() == Gap(3)
    )


def test_redis_keeps_a_run_until_it_is_sealed_and_a_retry_unseals_it(member, tmp_path):
    run, dataset = member.run, dataset_in(tmp_path)
    attach(run, dataset)
    assert not sealing.seal_ended(run, dataset)
    ending.force(run, STOPPED)
    runs.begin(later := Run(run.client, run.crawl, 10))
    runs.give_way(later, 0)
    assert [one.number for one in sealing.unsealed(run.client, run.crawl)] == [1]

    assert sealing.seal_ended(run, dataset)
    assert (dataset.manifest().seal.outcome, dataset.manifest().seal.reason) == ("Failed", "ForcedStop")
    retry(run)
    assert run.snapshot().state.awaits_seal
    ending.force(run, ending.deadline_exceeded(1))
    assert sealing.seal_ended(run, dataset)
    assert dataset.manifest().seal.reason == "DeadlineExceeded"
    assert (runs.give_way(later, 0), runs.numbers(run.client, run.crawl)) == (None, [10])


def test_a_run_never_writes_to_the_dataset_of_another(member, shared_redis, tmp_path):
    dataset, other = dataset_in(tmp_path), Member(new_run(shared_redis.url))
    store_segment(member, dataset, b"1")

    with pytest.raises(RunTaken, match="belongs to another run"):
        attach(other.run, dataset)
    with suppress(RunTaken):
        store_segment(other, dataset, b"2")
    assert texts_in(dataset) == [b"1"]


def test_a_worker_that_comes_after_the_end_leaves_the_dataset_sealed(shared_redis, tmp_path):
    run, dataset = new_run(shared_redis.url), dataset_in(tmp_path)
    ending.force(run, STOPPED)
    assert sealing.seal_ended(run, dataset)
    assert Member(run, "late").sync().state.leader == "late"

    with suppress(CursorLost):
        HandOver(run, dataset, "late")

    assert dataset.manifest().seal
