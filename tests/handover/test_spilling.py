"""A queue that is larger than its Redis, with everything that looks at a queue."""

import json
import signal
import threading
import time

import pytest
from msgspec.structs import replace

from crawlfleet_frontier import drops, durability, ending, failures, pushing, queued, runs, spill, waits
from crawlfleet_frontier.dupefilter import FilterChanged, Setup, set_up
from crawlfleet_frontier.messages import Child, Commit, Failure, Page, entry
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover import sealing, spilling
from crawlfleet_handover.attaching import attach
from crawlfleet_store.store import Store
from kit.commands import crawlfleet_in
from kit.datasets import dataset_in
from kit.spills import SpillingRun
from kit.waiting import wait_until

SMALL = ("--maxmemory", "6mb")
URLS = [f"http://{'ab'[n % 2]}.test/{'trap' if n % 3 == 0 else 'page'}/{n}" for n in range(6000)]


def by_host(urls):
    return sorted(urls, key=lambda url: url.split("/")[2])


@pytest.fixture
def crawl(start_redis, tmp_path):
    """12 MB of requests, in heads, loose lists and chunks."""
    crawl = SpillingRun(start_redis(*SMALL), tmp_path)
    crawl.queue(URLS, padding=2000)
    crawl.spill()
    assert 0 < crawl.state.spill.stored < crawl.state.spill.behind < crawl.state.queued == len(URLS)
    return crawl


def stop(crawl):
    crawl.run.stop("cancelled")
    crawl.worker.membership.leave(Outcome(True, "cancelled"))


def wait_of(crawl):
    snapshot = crawl.run.snapshot()
    return waits.explain(replace(snapshot, now=snapshot.now + 10_000), waits.read(crawl.run))


def test_a_queue_that_fits_spills_nothing(start_redis, tmp_path):
    crawl = SpillingRun(start_redis("--maxmemory", "64mb"), tmp_path)
    crawl.queue(URLS[:1000])
    assert not crawl.mover.step() and not crawl.mover.may_spill(crawl.state)
    crawl.queue(URLS[1000:], padding=4000)
    assert not crawl.mover.step()
    assert (crawl.state.spill, crawl.segments, len(crawl.take())) == (None, [], len(URLS))


def test_cold_hosts_spill_whole_and_still_count_for_scaling(start_redis, tmp_path):
    crawl = SpillingRun(start_redis("--maxmemory", "10mb"), tmp_path)
    urls = [f"http://{host}.test/{page}" for host in range(4000) for page in range(3)]
    crawl.queue(urls, padding=1000)
    assert crawl.redis.client.zcard(crawl.run.key("ready")) < 3000
    assert (crawl.state.queued, crawl.state.useful_concurrency) == (len(urls), 1000 * len(urls))
    assert sum(one.weight for one in queued.sample(crawl.run, crawl.stored)) == pytest.approx(len(urls))
    assert by_host(crawl.drain()) == by_host(urls)


def test_the_commands_see_and_drop_what_is_in_the_store(crawl):
    def command(name, *arguments):
        done = crawlfleet_in(crawl.folder, name, "test", *arguments, "--redis-url", crawl.redis.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert by_host(one.url for one in queued.walk(crawl.run, crawl.stored)) == by_host(URLS)
    traps = sum(one.weight for one in queued.sample(crawl.run, crawl.stored) if "trap" in one.url)
    assert traps == pytest.approx(2000, rel=0.15)
    assert [json.loads(line)["queued"] for line in command("hosts", "--json").splitlines()] == [3000, 3000]

    assert "Removed 2,000 requests" in command("drop", "trap")
    kept = by_host(url for url in URLS if "trap" not in url)
    assert by_host(json.loads(line)["url"] for line in command("queue", "--json").splitlines()) == kept
    assert (crawl.state.queued, by_host(crawl.drain()), crawl.state.queued) == (4000, kept, 0)


def test_a_store_that_is_away_is_named_and_loses_nothing(crawl, monkeypatch):
    monkeypatch.setattr(spilling, "_RETRY_SECONDS", 0)
    (crawl.folder / "test").rename(away := crawl.folder / "away")
    urls = crawl.drain()
    crawl.mover.refill()
    assert urls and not crawl.state.idle and not crawl.state.outcome
    assert wait_of(crawl).reason == "StoreUnavailable" and str(crawl.folder) in wait_of(crawl).message

    away.rename(crawl.folder / "test")
    assert by_host(urls + crawl.drain()) == by_host(URLS)
    assert crawl.state.spill_fault is None


def test_a_worker_that_cannot_reach_the_store_leaves_the_moving_to_one_that_can(crawl):
    crawl.mover.release()
    cut_off = spilling.Mover(crawl.run, dataset_in(crawl.folder / "unmounted"))
    urls = crawl.take()
    while cut_off.refill() or not crawl.state.spill_fault:
        urls += crawl.take()

    wait_until(lambda: crawl.mover.refill() or cut_off.refill(), "the other mover")
    assert (by_host(urls + crawl.drain()), crawl.state.spill_fault) == (by_host(URLS), None)


@pytest.mark.parametrize(
    "harm", ["is missing", "is damaged", pytest.param("is cut short", marks=pytest.mark.slow)]
)
def test_a_segment_that_cannot_be_read_fails_the_run_until_it_is_restored(crawl, harm):
    whole = (file := crawl.segments[0]).read_bytes()
    if harm == "is missing":
        file.unlink()
    else:
        file.write_bytes(whole[:-1] if harm == "is cut short" else whole[:-1] + bytes([whole[-1] ^ 1]))
    urls = crawl.drain()
    outcome = crawl.state.outcome
    assert (outcome.succeeded, outcome.reason) == (False, ending.QUEUE_DAMAGED)
    assert f"{file} {harm}" in outcome.message

    file.write_bytes(whole)
    failures.retry(crawl.run)
    crawl.join()
    assert by_host(urls + crawl.drain()) == by_host(URLS)


def test_a_retry_leaves_a_stopped_queue_alone_and_the_next_run_takes_it_over(crawl):
    payload = binary(b"\x92\xa2/x\xa0")
    crawl.worker.commit(Page(failure=Failure("HTTP 500", 1, "-1", payload, "a.test")))
    stop(crawl)
    assert failures.retry(crawl.run) == 1
    crawl.join()
    assert [one.status for one in queued.walk(crawl.run, crawl.stored)].count("set aside") == len(URLS)
    assert drops.drop(crawl.run, "trap", stored=crawl.stored).removed == 2000
    assert (crawl.drain(), crawl.state.idle, crawl.state.set_aside) == (["/x"], True, 4000)
    stop(crawl)

    second = SpillingRun(crawl.redis, crawl.folder, 2, persist=True)
    Store(crawl.dataset.objects).prune("test", keep=1)
    spilling.sweep(crawl.run, crawl.dataset, grace=0)
    runs.delete(crawl.run.client, "test", 1)
    assert by_host(second.drain()) == by_host(url for url in URLS if "trap" not in url)
    second.mover.sweep()
    assert (second.state.queued, second.segments) == (0, [])


def test_segments_go_once_a_later_run_has_left_them(crawl):
    stop(crawl)
    with pytest.raises(FilterChanged) as refusal:
        (other := Run(crawl.run.client, "test", 2)).create()
        set_up(other, Setup("body", persist=True))
    assert refusal.value.filter_by == "URL"

    first, second = crawl.segments, SpillingRun(crawl.redis, crawl.folder, 2)
    crawl.redis.client.config_set("maxmemory", "10mb")
    second.queue(URLS, padding=2000)
    second.mover.sweep()
    assert second.segments and not set(second.segments) & set(first)


def delete_dataset(crawl):
    assert sealing.seal_ended(crawl.run, crawl.dataset)
    Store(crawl.dataset.objects).delete("test", crawl.run.number)


def test_deleting_runs_leaves_their_queue_to_the_next_and_what_is_used_up_goes_with_the_latest(crawl):
    stop(crawl)
    delete_dataset(crawl)
    (unjoined := Run(crawl.run.client, "test", 2)).create()
    attach(unjoined, dataset := dataset_in(crawl.folder, None, "test", 2))
    ending.force(unjoined, ending.forced_stop("no worker came"))
    assert sealing.seal_ended(unjoined, dataset)
    Store(dataset.objects).delete("test", 2)

    third = SpillingRun(crawl.redis, crawl.folder, 3, persist=True)
    assert by_host(third.drain()) == by_host(URLS)
    stop(third)
    assert third.segments
    delete_dataset(third)
    assert not third.segments


def test_a_segment_stays_until_a_replica_knows_that_it_is_used_up(crawl, start_redis, monkeypatch):
    monkeypatch.setattr(durability, "_WAIT_MILLISECONDS", 100)
    segments, replica = crawl.segments, start_redis()
    crawl.drain()
    crawl.redis.client.config_set("repl-diskless-sync-delay", 0)
    replica.client.replicaof("127.0.0.1", crawl.redis.port)
    wait_until(lambda: durability.lasts_until(crawl.run) and replica.client.dbsize(), "the replica")

    replica.process.send_signal(signal.SIGSTOP)
    crawl.mover.sweep()
    replica.process.send_signal(signal.SIGCONT)
    assert crawl.segments == segments
    wait_until(lambda: crawl.mover.sweep() or not crawl.segments, "the sweep")


@pytest.mark.parametrize(("hosts", "loose"), [(1, 400), (12, 0)])
def test_large_requests_spill_after_many_small_ones(start_redis, tmp_path, hosts, loose):
    crawl = SpillingRun(start_redis("--maxmemory", "8mb"), tmp_path)
    small = [f"http://small.test/{n}" for n in range(8000 + loose)]
    large = [f"http://{n % hosts}.test/{n}" for n in range(200)]
    crawl.queue(small[:8000], padding=1000)
    empty_loose_lists(crawl)
    crawl.queue(small[8000:])
    for url in large:
        crawl.queue([url], padding=60_000)
    assert by_host(crawl.drain()) == by_host(small + large)


def empty_loose_lists(crawl):
    while cuts := spill.draft(crawl.run, name := crawl.stored.new_segment(), spill.Sizes.for_redis(2**23)):
        spill.write(crawl.run, crawl.stored, name, [(cut, cut.requests, cut.packed) for cut in cuts])


def test_a_segment_stays_while_a_snapshot_of_redis_names_it(crawl):
    crawl.redis.client.save()
    segments = crawl.segments
    crawl.drain()
    crawl.mover.sweep()
    assert crawl.segments == segments

    crawl.redis.kill()
    crawl.redis.start()
    crawl.run.client.connection_pool.disconnect()
    crawl.join()
    assert by_host(crawl.drain()) == by_host(URLS)
    crawl.redis.client.config_set("appendonly", "yes")
    wait_until(lambda: crawl.mover.sweep() or not crawl.segments, "the sweep")


@pytest.mark.slow
def test_push_waits_while_workers_turn_its_seeds_into_requests_that_spill(start_redis, tmp_path):
    crawl, seeds = SpillingRun(start_redis("--maxmemory", "12mb"), tmp_path), [b"x" * 500] * 20_000
    added = []
    pusher = threading.Thread(target=lambda: added.extend(pushing.paced(crawl.run, seeds, lambda: None)))
    pusher.start()
    while pusher.is_alive() or crawl.state.seeds:
        leases = crawl.worker.sync().leases
        commits = [Commit([Page([Child("a", "0", entry(one.payload))])], one.number) for one in leases]
        crawl.worker.sync(commits=commits, may_lease=False, even_if_full=True)
        crawl.spill()
        time.sleep(0 if leases else 0.05)
    assert sum(added) == crawl.state.queued == len(seeds)
