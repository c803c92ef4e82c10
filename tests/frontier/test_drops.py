"""A drop removes the requests that match wherever they wait, and leaves the others as they were."""

import pickle
from itertools import islice

import pytest
from msgspec import msgpack

from crawlfleet_frontier import drops, failures, queued, runs, summary
from crawlfleet_frontier.dupefilter import Setup, set_up
from crawlfleet_frontier.errors import FrontierError
from crawlfleet_frontier.messages import Child, Commit, Failure, HostReport, Page, RunSettings, entry
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import HostLimits, Outcome
from crawlfleet_frontier.url_patterns import matcher, shown
from kit.members import HOUR, Member, new_run

ROOMY = RunSettings(HostLimits(concurrency=1000))


@pytest.fixture
def run(shared_redis):
    return new_run(shared_redis.url)


def mixed(count, tag=""):
    return [f"/{'trap' if n % 3 else 'good'}/{tag}{n}" for n in range(count)]


def good(urls):
    return [url for url in urls if "good" in url]


def urls_in(run):
    return [one.url for one in queued.walk(run)]


def fetch(member, want=1000):
    leases = member.sync(want=want, hosts={"shop.test": HostReport(0, 0, 0, 0)}).leases
    member.sync(commits=[Commit([Page()], lease=lease.number) for lease in leases], may_lease=False)
    return [msgpack.decode(lease.payload)[0] for lease in leases]


def fetch_all(member):
    return [url for urls in iter(lambda: fetch(member), []) for url in urls]


def begin_removal(run, pattern="trap"):
    run.call("set_drop", "update", {"pattern": pattern, "in_force": True, "most": 1})
    return queued.remove(run, queued.find(run, matcher(pattern)), pattern, matcher(pattern))


def test_what_stays_is_fetched_in_its_order(run):
    member, expected = Member(run, settings=ROOMY), []
    for priority in (10**20, 10, 7, 0, -1, -10):
        member.queue(urls := mixed(2500, f"{priority}/"), priority=priority)
        expected += good(urls)
    member.queue(["/trap/alone"], host="other.test")
    counts = []

    assert drops.drop(run, "trap", counts.append).removed == counts[0] == 15_001 - len(expected)
    assert urls_in(run) == fetch_all(member) == expected
    assert (run.snapshot().state.queued, run.client.exists(run.key("ready"))) == (0, 0)


@pytest.mark.parametrize("priority", [3, 0, -3])
@pytest.mark.parametrize("is_repeated", [False, True])
def test_an_interrupted_drop_loses_nothing_and_keeps_the_order(run, priority, is_repeated):
    (member := Member(run, settings=ROOMY)).queue(urls := mixed(6000), priority=priority)
    removed = sum(islice(begin_removal(run), 2))
    member.queue(["/good/new"], priority=priority, to_front=True)

    assert 0 < removed < 4000 and summary.read(run).drops[0].removed == removed
    if is_repeated:
        assert drops.drop(run, "trap").removed == 4000 - removed
    fetched = fetch_all(member)
    assert good(fetched) == ["/good/new", *good(urls)]
    assert len(fetched) == (2001 if is_repeated else 6001 - removed)


def test_a_worker_goes_on_between_the_steps(run):
    (member := Member(run, settings=ROOMY)).queue(urls := mixed(9000))
    fetched, removed = [], 0
    for step, count in enumerate(begin_removal(run)):
        fetched += fetch(member, 150)
        member.queue([f"/good/new-{step}"], to_front=bool(step % 2))
        urls.append(f"/good/new-{step}")
        removed += count
    fetched += fetch_all(member)

    assert sorted(good(fetched)) == sorted(good(urls))
    assert removed > 5000 and len(fetched) + removed == len(urls) and run.snapshot().state.queued == 0


def test_seeds_delayed_requests_and_suspects_go_too(run):
    Member(run, settings=ROOMY).queue(mixed(3, "suspect"))
    for _ in range(2):  # Its restart counts a death against them.
        Member(run, settings=ROOMY).sync(want=3)
    Member(run, settings=ROOMY).queue(mixed(3, "delayed"), wait=HOUR)
    run.push(url.encode() for url in mixed(3, "seed"))

    assert drops.drop(run, "trap").removed == 6
    state = run.snapshot().state
    assert (state.queued, state.seeds, state.delayed, state.suspects) == (3, 1, 1, 1)
    assert [one[:3] for one in queued.walk(run)] == [
        ("/good/seed0", None, "seed"),
        ("/good/delayed0", "shop.test", "delayed"),
        ("/good/suspect0", "shop.test", "suspect"),
    ]


def test_what_a_retry_set_aside_is_dropped_and_the_next_run_keeps_the_record(run):
    set_up(run, Setup("URL"))
    (member := Member(run)).queue(mixed(6))
    member.queue(["/trap/all"], host="other.test")
    member.queue(mixed(3, "delayed"), wait=HOUR)
    member.commit(
        Page(failure=Failure("HTTP 500", 1, "0", binary(msgpack.encode(["/good/failed", ""])), "a"))
    )
    run.stop("cancelled")
    member.membership.leave(Outcome(False, "cancelled"))
    failures.retry(run)

    assert drops.drop(run, "trap").removed == 7
    assert run.snapshot().state.set_aside == [one.status for one in queued.walk(run)].count("set aside") == 3

    runs.begin(second := Run(run.client, run.crawl, 2))
    assert set_up(second, Setup("URL", persist=True)).queued == 4
    assert sorted(urls_in(second)) == ["/good/0", "/good/3", "/good/delayed0", "/good/failed"]
    assert summary.read(second).drops == (summary.DropCount("trap", False, 7, 0),)


def test_a_full_redis_can_be_freed_and_the_drop_outlives_a_kill(start_redis):
    redis = start_redis("--appendonly", "yes")
    Member(run := new_run(redis.url)).queue(mixed(3000))
    redis.client.config_set("maxmemory", 1)

    assert drops.drop(run, "trap").removed == 2000
    redis.kill()
    redis.start()
    run = new_run(redis.url, run.crawl)
    assert run.snapshot().state.drops["trap"].in_force


def test_an_undo_ends_a_drop_that_is_under_way(run):
    Member(run).queue(mixed(6000))
    next(steps := begin_removal(run))
    drops.undo(run, "trap")

    with pytest.raises(FrontierError, match="the drop was undone"):
        next(steps)
    assert len(urls_in(run)) == 6000 and summary.read(run).drops == ()


def test_only_the_url_of_a_request_is_decoded(run, tmp_path):
    class Bomb:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    payloads = [msgpack.encode(["/trap", "", msgpack.Ext(1, pickle.dumps(Bomb()))]), b"\xc1 damaged"]
    Member(run).commit(Page([Child("a", "0", entry(payload)) for payload in payloads]))

    assert urls_in(run) == ["/trap", ""] and drops.drop(run, "trap").removed == 1
    assert not (tmp_path / "unpickled").exists()


def test_a_sample_finds_a_trap_among_very_many_hosts(run):
    member = Member(run)
    for first in range(0, 12_000, 2000):
        entries = ((n, entry(msgpack.encode([f"/good/{n}", ""]))) for n in range(first, first + 2000))
        member.commit(Page([Child(f"host-{n}", "0", one) for n, one in entries]))
    member.queue([f"/good/{n}" for n in range(2000)] + [f"/trap/{n}" for n in range(6000)])

    sample = queued.sample(run)

    assert len(sample) <= queued.SAMPLE_SIZE
    assert sum(one.weight for one in sample) == pytest.approx(20_000)
    assert sum(one.weight for one in sample if "trap" in one.url) == pytest.approx(6000, rel=0.05)


def test_a_pattern_that_would_backtrack_for_ever_takes_no_time():
    assert not matcher("(a+)+$")("a" * 100_000 + "!")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://ann:hunter2@shop.test/a?mail=b@c.test", "http://shop.test/a?mail=b@c.test"),
        ("http://ann:hun@ter2@shop.test/", "http://shop.test/"),
        ("http://ann:hun/ter2@shop.test/", "http://shop.test/"),
        ("https://hunter2@shop.test", "https://shop.test"),
        ("http://api.test/?url=ftp://ann:hunter2@shop.test/", "http://api.test/?url=ftp://shop.test/"),
        (
            "http://api.test/?API_KEY=hunter2&user_password=x&p=2",
            "http://api.test/?API_KEY=***&user_password=***&p=2",
        ),
        ("http://shop.test:8080/@ann", "http://shop.test:8080/@ann"),
        ("http://[::1]/@ann", "http://[::1]/@ann"),
    ],
)
def test_a_url_is_shown_without_its_password(url, expected):
    assert shown(url) == expected
