"""A run that makes no progress says what it is waiting for, and since when."""

import pytest
from msgspec.structs import replace

from crawlfleet_frontier import summary, waits
from crawlfleet_frontier.messages import Backoff, Child, HostFeedback, HostReport, Page, RunSettings
from crawlfleet_frontier.state import HostLimits, Snapshot, State
from kit.members import HOUR, Member, new_run, request


def explained(run, after=HOUR):
    snapshot = run.snapshot()
    return waits.explain(replace(snapshot, now=snapshot.now + after), waits.read(run))


def test_each_wait_of_a_run_is_named_from_its_start_to_its_end(shared_redis):
    run = new_run(shared_redis.url)
    assert explained(run, after=-HOUR) is None
    assert explained(run, after=10_000)[:2] == ("Starting", "Waiting for the first worker.")
    assert explained(run).reason == "NoWorker"
    member = Member(run)
    member.sync()
    assert explained(run).reason == "StartRunning"
    member.sync(seeded=True)
    assert explained(run).reason == "Idle"
    member.commit(Page([Child("host", "0", request("retried"), wait=HOUR)]))
    assert explained(run).reason == "RetryDelay"
    member.commit(Page([Child("host", "0", request("url"))]))
    (lease,) = member.sync(want=1).leases
    assert explained(run).message.startswith("1 request is in flight. No progress since ")
    member.sync(given_back=[lease.number], full=True)
    assert explained(run, after=0).reason == "RedisFull"
    run.set_paused(True)
    assert explained(run, after=0).reason == "Paused"
    member.commit(Page())
    run.stop("cancelled")
    member.sync(activity="The feed items.csv is being written.")

    wait = explained(run)
    assert wait.since == waits.time_of(run.snapshot().state.active_at)
    assert (
        wait.message
        == f"The feed items.csv is being written. No progress since {waits.in_words(wait.since)}."
    )
    assert explained(run, after=2 * HOUR) == wait


def test_an_idle_run_names_the_end_of_its_idle_time_only_until_then(shared_redis):
    Member(run := new_run(shared_redis.url), settings=RunSettings(idle_time=HOUR)).sync(seeded=True)

    assert "until" in explained(run, after=HOUR // 2).message
    assert "until" not in explained(run, after=2 * HOUR).message


def test_a_long_delay_is_named(shared_redis):
    run = new_run(shared_redis.url)
    member = Member(run, settings=RunSettings(HostLimits(delay=HOUR)))
    member.commit(Page([Child("slow.test", "0", request("url"))] * 2))
    (lease,) = member.sync(want=2).leases
    member.sync(given_back=[lease.number])
    assert explained(run).message.startswith("The next download from slow.test is at ")


@pytest.mark.parametrize("cause", ["HTTP 503", None], ids=["today", "a release that keeps no cause"])
def test_a_few_of_many_back_offs_are_named_without_a_password(cause, shared_redis):
    run = new_run(shared_redis.url)
    report = HostReport(0, 0, 0, 0, HostFeedback(Backoff(HOUR, HOUR, doubles=False, cause=cause)))
    Member(run).sync(hosts={f"me:hunter2@proxy-{number}": report for number in range(300)})

    hosts, wait = summary.read(run, waits.read(run)).waiting_hosts, explained(run)
    assert (len(hosts), run.client.zcard(run.key("backoffs"))) == (10, 10)
    assert {host.cause for host in hosts} == {cause or "HTTP 429, HTTP 503 or a block page"}
    assert wait.reason == "HostBackoff" and "Other hosts wait too" in wait.message
    assert "hunter2" not in f"{hosts}{wait}"


def test_a_continuous_run_with_nothing_to_do_needs_no_worker():
    wait = waits.explain(Snapshot(State(seeded=True), 0, False), waits.Waits(), continuous=True)
    assert wait.reason == "Idle"
