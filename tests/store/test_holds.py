"""What becomes of the records that later runs refer to, as runs come and go."""

import random
from datetime import UTC, datetime

import pytest

from crawlfleet_store.archive import records
from crawlfleet_store.archive.earlier import EarlierResponses
from crawlfleet_store.archive.exchange import Exchange
from crawlfleet_store.archive.parts import PartDraft
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.manifest import ArchiveContents, Manifest, Seal
from crawlfleet_store.store import open_store

PAGE_BYTES = 20_000


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path), create=True)


def site(names, version=0):
    return {f"http://a/{name}": random.Random(f"{name} {version}").randbytes(PAGE_BYTES) for name in names}


class Night:
    """A run that downloads only what no earlier run has."""

    def __init__(self, store, number):
        self.store, self.dataset, self.downloads = store, store.dataset("test", number), 0
        self._manifest = {"crawl": "test", "run": number, "origin": "x", "started_at": datetime.now(UTC)}
        self._version = self.dataset.publish(Manifest(**self._manifest), None).version
        self._draft, self.earlier = PartDraft(1), EarlierResponses(self.dataset)

    def crawl(self, pages, outcome="Succeeded"):
        for url, body in pages.items():
            exchange = Exchange(url=url, status=200, body=body)
            if (original := self.earlier.find(url, "")) and original.exchange.body == body:
                place = original.capture if original.is_held else original.copy_to(self.dataset)
                exchange = Exchange(url=url, status=304, refers_to=place)
            self.downloads += exchange.status == 200
            self._draft.add(*records.encode(exchange, fingerprint=url, run=self.dataset.number))
        seal = outcome and Seal(outcome=outcome, reason="", ended_at=datetime.now(UTC))
        archive = ArchiveContents(parts=(self._draft.store(self.dataset),))
        self.dataset.publish(Manifest(**self._manifest, seal=seal, archive=archive), self._version)
        return self


def pages_in(store, number):
    archive = Archive.open(store, "test", number)
    return {capture.url: archive.read(capture).body for capture in archive.captures()}


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_many_nights_stay_whole_in_a_store_that_does_not_grow(store, tmp_path):
    """Each night adds a page that never changes again, to a site that else changes or drops its pages."""
    kept, sizes = {}, []
    for number in range(1, 31):
        lasting = site(range(max(0, number - 20), number))
        kept[number] = lasting | site("abcdef", number) | site("uvwxyz")
        assert Night(store, number).crawl(kept[number]).downloads == (7 if number > 1 else 13)

        store.prune("test", 2)
        assert [one.run for one in store.manifests("test")] == list(kept)[-2:]
        assert all(pages_in(store, one) == kept[one] for one in list(kept)[-2:])
        sizes.append(bytes_in(tmp_path))

    assert max(sizes) < 4 * len(kept[30]) * PAGE_BYTES


def test_a_site_that_never_changes_is_stored_once_and_goes_with_its_last_run(store, tmp_path):
    pages = site(range(10))
    for number in range(1, 5):
        Night(store, number).crawl(pages)
    assert bytes_in(tmp_path) < 1.3 * 10 * PAGE_BYTES

    for number in (1, 3, 2):
        store.delete("test", number)
        assert pages_in(store, 4) == pages and not store.dataset("test", number).exists()
    store.delete("test", 4)

    assert store.objects.paths("test") == ["test/4/manifest.json"]


def test_a_run_under_way_keeps_the_records_that_it_has_yet_to_refer_to(store):
    pages = site(range(3))
    Night(store, 1).crawl(pages)
    Night(store, 2).crawl(pages)
    third = Night(store, 3)

    assert store.prune("test", 1) == [1, 2]

    assert third.crawl(pages).downloads == 0 and pages_in(store, 3) == pages


def test_a_deletion_that_missed_a_new_hold_is_noticed_by_the_run(store, monkeypatch):
    Night(store, 1).crawl(pages := site(range(3)))
    swap = store.objects.swap

    def after_a_tombstone(path, *arguments):
        if path.endswith("holds.json"):  # The deletion has yet to remove the archive's files.
            store.dataset("test", 1).delete(is_held=lambda: True)
        return swap(path, *arguments)

    monkeypatch.setattr(store.objects, "swap", after_a_tombstone)
    Night(store, 2).crawl(pages)
    store.dataset("test", 1).delete()

    assert pages_in(store, 2) == pages


def test_a_damaged_list_of_holds_keeps_every_earlier_archive(store):
    Night(store, 1).crawl(pages := site(range(3)))
    Night(store, 2).crawl(pages)
    store.objects.put("test/2/holds.json", b"{")

    store.delete("test", 1)

    assert pages_in(store, 2) == pages
    assert "test/2/holds.json is damaged" in Night(store, 3).crawl(pages).earlier.damage[0]
    store.delete("test", 2)
    assert pages_in(store, 3) == pages


@pytest.mark.parametrize("outcome", ["Failed", None])
def test_after_a_partial_run_the_one_before_it_gives_the_other_pages(store, outcome):
    Night(store, 1).crawl(site(range(6)))
    Night(store, 2).crawl(changed := site(range(2), "new"), outcome)
    pages = site(range(6)) | changed

    assert Night(store, 3).crawl(pages).downloads == 0

    if not outcome:  # Whoever seals it may write its files anew.
        store.objects.delete(store.objects.paths("test/2/archive"))
    assert pages_in(store, 3) == pages


def test_an_archives_records_have_each_original_once_before_its_revisit(store):
    Night(store, 1).crawl(pages := site(range(20)))
    Night(store, 2).crawl(pages | site([0], "new"))

    archive = Archive.open(store, "test", 2)
    captures = [capture for capture, _ in archive.records()]

    assert sum(map(archive.counts, captures)) == archive.count == 20
    places = {capture.id: place for place, capture in enumerate(captures)}
    assert len(places) == len(captures) == 1 + 2 * 19
    assert all(places[one.refers_to.id] < places[one.id] for one in captures if one.status == 304)
