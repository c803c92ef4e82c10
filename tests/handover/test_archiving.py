"""The capture log's way to the archive. test_copying.py takes it through kills and rollbacks."""

import os

import pytest

from crawlfleet_frontier import ending
from crawlfleet_frontier.errors import FrontierError
from crawlfleet_frontier.messages import Commit, Item, LooseCaptures, Page
from crawlfleet_frontier.scripts import binary
from crawlfleet_handover import sealing
from crawlfleet_handover.copying import HandOver
from kit.archives import bodies_in, packed_capture
from kit.datasets import dataset_in
from kit.members import Member, new_run


def seal(run, dataset):
    ending.force(run, ending.forced_stop("the test is over"))
    assert sealing.seal_ended(run, dataset)


def test_a_writer_whose_captures_redis_has_lost_commits_nothing_more(shared_redis, tmp_path):
    member, dataset = Member(new_run(shared_redis.url)), dataset_in(tmp_path)
    a, b, c = (packed_capture(body) for body in (b"a", b"b", b"c"))
    member.sync(captures=LooseCaptures("one", 0, [a, b]))
    member.sync(captures=LooseCaptures("one", 0, [a, b, c]))  # As after a lost reply.
    member.sync(captures=LooseCaptures("one", 1, [b]))

    commit = Commit([Page(items=[Item(binary(b"1"))])], token=binary(b"0123456789"))
    with pytest.raises(FrontierError, match="Redis has lost downloads of this worker"):
        member.sync(captures=LooseCaptures("one", 4, []), commits=[commit])
    member.sync(captures=LooseCaptures("one", 3, []))

    seal(member.run, dataset)
    assert (bodies_in(dataset), dataset.manifest().items) == ([b"a", b"b", b"c"], 0)


def test_no_item_is_stored_before_its_response_and_a_part_is_bounded(start_redis, tmp_path):
    member, dataset = Member(new_run(start_redis("--maxmemory", "16mb").url)), dataset_in(tmp_path)
    bodies = [os.urandom(100_000) for _ in range(70)]
    for body in bodies:
        member.commit(Page(items=[Item(binary(b"1"))], captures=[packed_capture(body)], status=200))

    hand_over = HandOver(member.run, dataset, member.name)
    while hand_over.step(flush=True):
        assert hand_over.manifest.items <= hand_over.manifest.archive.parts[-1].last

    seal(member.run, dataset)
    assert bodies_in(dataset) == bodies
    assert max(part.warc.bytes for part in dataset.manifest().archive.parts) < 4_000_000


def test_an_archive_says_what_its_store_has_lost(shared_redis, tmp_path):
    member, dataset = Member(new_run(shared_redis.url)), dataset_in(tmp_path)
    member.commit(Page(captures=[packed_capture(b"a"), packed_capture(b"b")], status=200))
    HandOver(member.run, dataset, member.name).step(flush=True)
    (tmp_path / "test/1/manifest.json").unlink()

    seal(member.run, dataset)
    assert dataset.manifest().archive.loss == "the store has lost 2 of the archive's responses"
