"""No script handles more than a fixed amount, however much there is to do, and nothing is lost on the way.

These tests read Redis's own counts of commands and bytes. `make bench-large-page` measures time and memory.
"""

from contextlib import contextmanager

import pytest

from crawlfleet_frontier import drops, failures, pending, queued, stats
from crawlfleet_frontier.dupefilter import Setup, set_up
from crawlfleet_frontier.messages import Child, Commit, Failure, HostReport, Page, RunSettings
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.server import Memory
from crawlfleet_frontier.state import HostLimits, Inbox
from kit.members import Member, new_run, request
from kit.spills import SpillingRun

MB = 2**20
LARGE = "x" * (MB // 2)
ROOMY = RunSettings(HostLimits(concurrency=100))


@pytest.fixture
def run(start_redis):
    return new_run(start_redis().url)


@contextmanager
def bounded(run, monkeypatch):
    """Fails if one script runs over 12,000 commands, or takes, gives or writes over 8 MB."""
    call, client, loads = Run.call, run.client, []

    def counters():
        info = client.info("stats", "replication")
        traffic = info["total_net_input_bytes"] + info["total_net_output_bytes"]
        return info["total_commands_processed"], traffic, info["master_repl_offset"]

    def measured(*arguments):
        before = counters()
        reply = call(*arguments)
        loads.append([after - first for first, after in zip(before, counters(), strict=True)])
        return reply

    client.config_set("appendonly", "yes")  # Redis then counts the bytes that it writes.
    with monkeypatch.context() as patch:
        patch.setattr(Run, "call", measured)
        yield
    commands, traffic, written = map(max, zip(*loads, strict=True))
    assert commands < 12_000 and traffic < 8 * MB and written < 8 * MB


def queue_large(member, count=24, **options):
    for number in range(count):
        member.commit(Page([Child("a", "0", request(f"/{number}{LARGE}"), **options)]))


def lease_all(member, count=24):
    leases = []
    while len(leases) < count:
        reply = member.sync(want=count, hosts={"a": HostReport(0, 0, 0, 0)})
        leases += reply.leases
        assert len(leases) == count or reply.wait == 0
    return leases


@pytest.mark.parametrize("ending", ["leaves", "restarts", "vanishes", "rejoins", "is superseded"])
def test_large_requests_are_leased_and_given_back_in_order(ending, run, monkeypatch):
    set_up(run, Setup("URL"))
    queue_large(member := Member(run, settings=ROOMY))
    with bounded(run, monkeypatch):
        held = lease_all(member)
        match ending:
            case "leaves":
                member.membership.leave()
            case "restarts":
                Member(run, settings=ROOMY)
            case "vanishes":
                run.client.zadd(run.key("deadlines"), {member.name: 0})
            case "rejoins":
                member.rejoin([])
                member.sync(may_lease=False)
            case "is superseded":
                (run := Run(run.client, run.crawl, 2)).create()
                set_up(run, Setup("URL", persist=True))
        other = Member(run, "other", ROOMY)
        while other.sync(may_lease=False).state.leased:
            pass
        assert [lease.payload for lease in lease_all(other)] == [lease.payload for lease in held]


def test_large_delayed_requests_seeds_and_failures(run, monkeypatch):
    inbox = Inbox("start_urls", "list")
    member = Member(run, settings=RunSettings(ROOMY.limits, inbox=inbox))
    for number in range(24):
        payload = binary(bytes(request(f"/{number}{LARGE}"))[6:])
        member.commit(Page(failure=Failure("raised", 1, "0", payload, "a")))
    with bounded(run, monkeypatch):
        assert len(list(failures.read(run))) == failures.retry(run) == len(lease_all(member)) == 24

        queue_large(member, wait=3_600_000)
        for delayed in run.client.zrange(run.key("delayed"), 0, -1):
            run.client.zadd(run.key("delayed"), {delayed: 0})
        assert len(lease_all(member)) == 24

        run.client.rpush(inbox.key, *[LARGE] * 24)
        assert len(lease_all(member)) == 24

        assert run.push([b"x" * 60_000] * 200) == len(lease_all(member, 200)) == 200


def test_many_and_large_shared_values_host_limits_and_stats(run, monkeypatch):
    values = {f"large {n}": LARGE.encode() for n in range(24)} | {f"small {n}": b"x" for n in range(8000)}
    own_limits = {f"host-{n}": HostLimits(concurrency=2) for n in range(16_000)}
    for process in range(100):
        stats.write(
            run, "worker", str(process), stats.encode(stats.Share({"pages": 1, "text": "x" * 100_000}))
        )
    with bounded(run, monkeypatch):
        member = Member(run, settings=RunSettings(own_limits=own_limits))
        shared = {name: binary(value) for name, value in values.items()}
        reply = member.sync(shared=shared, shared_lasts=dict.fromkeys(shared, 3_600_000))
        read = reply.shared
        while reply.shared_version < reply.state.shared_version:
            read |= (reply := member.sync(shared_version=reply.shared_version)).shared
        assert (read, reply.state.own_limits, stats.read(run)["pages"]) == (values, 16_000, 100)
    assert run.client.zcard(run.key("expiries")) == len(values)


def test_a_page_with_many_hosts_and_priorities_is_stored_and_taken_over(run, monkeypatch):
    set_up(run, Setup("URL"))
    children = [Child(f"host-{n}", "0", request(f"/{n}")) for n in range(4000)]
    children += [Child("a", str(n), request(f"/{n}")) for n in range(4000)]
    (second := Run(run.client, run.crawl, 2)).create()
    with bounded(run, monkeypatch):
        Member(run).sync(commits=[Commit([Page(children)], token=binary(bytes(10)))], staged=True)
        pending.advance(run)
        run.push([b"old"] * 16_000)
        second.push([b"new"] * 16_000)
        state = set_up(second, Setup("URL", persist=True))
    assert (state.queued, state.seeds, state.leased, run.snapshot().state.queued) == (40_000, 32_000, 0, 0)
    assert [entry[-3:] for entry in run.client.lrange(second.key("seeds"), 15_999, 16_000)] == [
        b"old",
        b"new",
    ]
    assert run.client.zcard(second.key("ready")) == 4001
    assert run.client.zcard(second.key("priorities:a")) == 4000


@pytest.mark.parametrize("shape", ["large requests", "one list", "many hosts", "many priorities", "delayed"])
def test_the_queue_is_read_sampled_and_sifted(shape, run, monkeypatch):
    member, count = Member(run), 24 if shape == "large requests" else 14_000
    if shape == "large requests":
        queue_large(member)
    for first in range(0, count - 24, 2000):
        children = [
            Child(
                f"host-{n}" if shape == "many hosts" else "a",
                str(n) if shape == "many priorities" else "0",
                request(f"/{n}"),
                wait=3_600_000 * (shape == "delayed"),
            )
            for n in range(first, first + 2000)
        ]
        member.commit(Page(children))
    with bounded(run, monkeypatch):
        assert sum(one.weight for one in queued.sample(run)) == pytest.approx(count)
        assert drops.drop(run, r"^/\d*[02468](x|$)").removed == count / 2
        assert len(list(queued.walk(run))) == run.snapshot().state.queued == count / 2


@pytest.mark.slow
@pytest.mark.parametrize(("hosts", "each", "padding"), [(1, 30_000, 0), (5000, 2, 0), (1, 30, MB)])
def test_a_queue_spills_and_comes_back_in_bounded_steps(
    hosts, each, padding, start_redis, tmp_path, monkeypatch
):
    crawl = SpillingRun(start_redis(), tmp_path)
    urls = [f"http://{host}.test/{page}" for host in range(hosts) for page in range(each)]
    for first in range(0, len(urls), step := 2 if padding else 2000):
        crawl.queue(urls[first : first + step], padding)
    monkeypatch.setattr(crawl.run, "memory", lambda: Memory(64 * MB, 64 * MB))
    with bounded(crawl.run, monkeypatch):
        crawl.spill()
        assert crawl.state.spill.behind > len(urls) / 4
        monkeypatch.setattr(crawl.run, "memory", lambda: Memory(0, 64 * MB))
        assert sorted(crawl.drain()) == sorted(urls)
