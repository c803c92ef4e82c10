"""The estimate of what fills Redis, against the growth of Redis's own `used_memory`."""

import os

import pytest

from crawlfleet_frontier import dupefilter, memory_use
from crawlfleet_frontier.messages import Child, Item, Page
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import Bloom
from crawlfleet_handover.spilling import Mover
from kit.datasets import dataset_in
from kit.members import Member, new_run, request
from kit.redis_server import BUILDS


def queue(member, lengths, priorities=1, size=100):
    children = [
        Child(f"h{host}.test", str(n % priorities), request(f"https://h{host}.test/{n:0{size}}"))
        for host, length in enumerate(lengths)
        for n in range(length)
    ]
    for first in range(0, len(children), 2000):
        member.commit(Page(children[first : first + 2000]))


def remember(member):
    for _ in range(60):
        member.commit(*(Page(fingerprint=binary(os.urandom(10))) for _ in range(2000)))


def store(member, page):
    for _ in range(100):
        member.commit(*[page] * 20)


def lease(member):
    queue(member, [1] * 3000, size=1000)
    while member.sync(want=500).leases:
        pass


FILLINGS = {
    "leases": ("queue", lease),
    "one host": ("queue", lambda member: queue(member, [20_000])),
    "many priorities": ("queue", lambda member: queue(member, [20_000], priorities=500)),
    "a trap among hosts": ("queue", lambda member: queue(member, [20_000, *[3] * 2000])),
    "uneven hosts": ("queue", lambda member: queue(member, [4000 // n for n in range(1, 300)])),
    "seeds": ("queue", lambda member: member.run.push(b"https://a.test/%0100d" % n for n in range(20_000))),
    "fingerprints": ("seen_set", remember),
    "items": ("items", lambda member: store(member, Page(items=[Item(binary(b"1" * 1000))]))),
    "captures": ("captures", lambda member: store(member, Page(captures=[binary(b"1" * 1000)]))),
}


def compare(redis, part, fill):
    member = Member(run := new_run(redis.url))
    queue(member, [1])
    before = settled(redis, run)
    fill(member)
    after = settled(redis, run)
    grown = {name: size - before.parts().get(name, 0) for name, size in after.parts().items()}

    assert max(grown, key=grown.get) == part.replace("_", " ")
    assert sum(grown.values()) - grown.get("other", 0) == pytest.approx(after.used - before.used, rel=0.2)


def settled(redis, run):
    """Without Lua's garbage, or the buffers of a client that has sent much."""
    redis.client.script_flush("SYNC")
    run.client.connection_pool.disconnect()
    return memory_use.read(run)


@pytest.mark.parametrize("filling", FILLINGS)
def test_the_estimate_is_near_what_redis_has_grown_by(start_redis, filling):
    compare(start_redis(), *FILLINGS[filling])


@pytest.mark.slow
@pytest.mark.parametrize("build", sorted(set(BUILDS) - {"redis8"}))
@pytest.mark.parametrize("filling", FILLINGS)
def test_it_is_near_on_other_servers_too(start_redis, build, filling):
    compare(start_redis(build=build), *FILLINGS[filling])


def test_a_queue_that_has_spilled_counts_only_what_is_left_in_redis(start_redis, tmp_path):
    def fill(member):
        mover = Mover(member.run, dataset_in(tmp_path / "store"))
        for _ in range(60):
            queue(member, [5] * 100, size=400)
            while mover.spill():
                pass
        assert member.run.snapshot().state.spill.stored > 10_000

    compare(start_redis("--maxmemory", "16mb"), "queue", fill)


def test_a_bloom_filter_counts_as_the_seen_set(start_redis):
    run = new_run(start_redis().url)
    dupefilter.set_up(run, dupefilter.Setup("URL", Bloom(10, 8 * 2**20, 7, 1000)))

    assert memory_use.read(run).seen_set == pytest.approx(10 * 2**20, rel=0.3)


def test_robots_txt_counts_for_its_host(start_redis):
    queue(Member(run := new_run(start_redis().url)), [1] * 300)
    for host in range(300):
        run.call(
            "settle_robots", "grow", {"origin": f"https://h{host}.test", "body": "x" * 10_000, "lasts": 10**6}
        )

    assert memory_use.read(run).hosts == pytest.approx(3_000_000, rel=0.2)


def test_a_reading_takes_no_more_commands_for_ten_times_the_hosts(start_redis):
    def commands(hosts):
        queue(Member(run := new_run(redis.url)), [1] * hosts)
        redis.client.config_resetstat()
        memory_use.read(run)
        return redis.client.info("stats")["total_commands_processed"]

    redis = start_redis()

    assert commands(10_000) < 1.2 * commands(1000) < 600


def test_a_redis_that_does_not_measure_keys_still_gives_its_total(start_redis):
    redis = start_redis("--user", "default", "on", "nopass", "~*", "+@all", "-memory")

    use = memory_use.read(new_run(redis.url))

    assert use.parts() == {"other": use.used}


def test_a_full_redis_says_what_it_holds():
    use = memory_use.MemoryUse(*(int(size * 2**20) for size in (307, 307, 200, 101.5, 0, 0.01, 3)))

    assert memory_use.full_message("its maxmemory", use).endswith(
        "It holds: queue 200 MB, seen set 102 MB, hosts 3.0 MB, other 2.5 MB."
    )
