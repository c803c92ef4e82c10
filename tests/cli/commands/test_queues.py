"""`queue`, `hosts` and `drop`, on queues that are made with no Scrapy."""

import json
import re

import pytest

import crawlfleet as api
from crawlfleet_frontier import queue_parts
from crawlfleet_frontier.messages import Backoff, HostFeedback, HostReport, RunSettings
from crawlfleet_frontier.state import HostLimits
from kit.made_runs import MadeRun
from kit.members import HOUR, Member


def calendar(count):
    return [f"https://ann:hunter2@shop.test/calendar/{n}" for n in range(count)]


def rows(text):
    return [re.split(r"\s{3,}", line) for line in text.splitlines()]


def test_a_trap_is_seen_previewed_dropped_and_undone(run, on_run):
    Member(run).queue([*calendar(30), "https://shop.test/\x1b[2J"], host="http://ann:hunter2@proxy.test")
    regex = r"^https://shop\.test/calendar/\d+$"

    assert rows((shown := on_run("queue")).out)[:4] == [
        ["Run 1 has 31 queued requests"],
        [""],
        ["QUEUED", "SHARE", "PATTERN", "EXAMPLE"],
        ["30", "97%", regex, "https://shop.test/calendar/0"],
    ]
    assert "the expression matches 30" in on_run("queue", "--match", regex).out
    listed = on_run("queue", "--json", "--match", "/29$").out
    assert json.loads(listed) == {
        "url": "https://shop.test/calendar/29",
        "host": "proxy.test",
        "status": "queued",
    }
    assert not re.search("hunter2|\x1b", shown.out + on_run("queue", "--json").out + on_run("hosts").out)

    assert on_run("drop", regex) == (
        0,
        "30 queued requests match\nRemoved 30 requests. Run 1 refuses later ones that match\n",
        "",
    )
    assert f"Dropped: {regex} (30 removed, 0 refused)" in on_run("queue").out
    assert "A drop will refuse 1 of them" in on_run("push", *calendar(1), "https://shop.test/").err
    assert on_run("drop", regex, "--undo").code == 0
    assert "(30 removed, 0 refused, and no longer in force)" in on_run("queue").out
    assert f"Requests that match `{regex}` were dropped" in on_run("items").err
    assert "lacks the pages that `crawlfleet drop` removed" in on_run("fields").err
    assert '`crawlfleet drop` removed, so an item that is "removed" may still' in on_run("diff", 1, 1).err


def test_the_closing_line_names_the_drops_that_had_an_effect(run, on_run):
    (made := MadeRun(run)).member.queue(calendar(3))
    assert on_run("drop", "/calendar/").code == on_run("drop", "/nowhere/").code == 0
    made.end()

    shown = on_run("watch").out

    assert "Requests that match `/calendar/` were dropped" in shown.splitlines()[-1]
    assert "nowhere" not in shown


def test_a_long_queue_is_sampled_and_says_so(run, on_run):
    Member(run).queue(calendar(9000) + [f"https://shop.test/product/{n}" for n in range(1000)])

    heading, sample, _, _, first, second = rows(on_run("queue").out)

    assert heading == ["Run 1 has 10,000 queued requests"]
    assert sample == ["The groups are estimated from a sample of 4,000"]
    assert (first[:2], second[:2]) == (["9,000", "90%"], ["1,000", "10%"])
    assert "the expression matches 9,000\nThe groups are estimated" in on_run("queue", "--match", "cal").out
    assert len(on_run("queue", "--json").out.splitlines()) == 10_000


@pytest.mark.parametrize("step", ["of_hosts", "read"])
@pytest.mark.parametrize("grows", [True, False])
def test_a_short_queue_is_not_sampled_while_workers_change_it(run, on_run, monkeypatch, step, grows):
    (member := Member(run)).queue(["https://shop.test/rare", *calendar(197)])
    real = getattr(queue_parts, step)

    def after_a_worker(*arguments):
        monkeypatch.undo()
        member.queue(["https://shop.test/new"]) if grows else member.sync(want=1)
        return real(*arguments)

    monkeypatch.setattr(queue_parts, step, after_a_worker)
    shown = on_run("queue").out

    assert getattr(queue_parts, step) is real
    assert "estimated" not in shown and "/rare" in shown


def test_a_url_is_dropped_as_a_browser_shows_it_and_a_miss_gets_advice(run, on_run):
    paths = ["caf%C3%A9/1", "café/2", "red%20kettle", "a%2Fb", "day?n=1"]
    Member(run).queue([f"https://shop.test/{path}" for path in paths])

    assert "Removed 2 requests" in on_run("drop", "/café/").out
    assert "Removed 1 request." in on_run("drop", "red kettle").out
    assert "Removed 0 requests" in on_run("drop", "a/b").out
    assert "needs a backslash" in on_run("drop", "/day?n=1").err
    assert on_run("drop", r"/day\?n=1").err == ""
    assert run.snapshot().state.queued == 1


def test_an_endless_chain_shows_as_in_flight(run, on_run):
    (member := Member(run)).queue(calendar(1))
    member.sync(want=1)

    assert [row[0] for row in rows(on_run("queue").out)] == [
        "Run 1 has 0 queued requests",
        "",
        "IN FLIGHT",
        "1",
    ]
    assert "Workers hold 1 more request" in on_run("drop", "calendar").err


def test_each_host_says_why_it_waits(run, on_run):
    limits = {
        "slow": HostLimits(delay=HOUR),
        "robots": HostLimits(obeys_robots=True),
        "narrow": HostLimits(2),
    }
    member = Member(run, settings=(settings := RunSettings(own_limits=limits)))
    for host, count in {"slow": 5, "robots": 5, "narrow": 9, "angry": 5, "short": 1}.items():
        member.queue(calendar(count), host)
    feedback = {
        "angry": HostFeedback(backoff=Backoff(HOUR, HOUR, False, "HTTP 429")),
        "robots": HostFeedback(crawl_delay=HOUR),
    }
    held = {name: HostReport(0, 0, 0, 0, one) for name, one in feedback.items()}
    member.sync(want=16, hosts=held)
    (other := Member(run, "other", settings)).queue(calendar(3), "fresh")
    other.queue(calendar(2), "retried", wait=HOUR)

    def hosts():
        return {one["host"]: one for one in map(json.loads, on_run("hosts", "--json").out.splitlines())}

    found = hosts()
    assert {name: (one["queued"], one["delayed"], one["reason"]) for name, one in found.items()} == {
        "narrow": (7, 0, "HostConcurrency"),
        "angry": (5, 0, "HostBackoff"),
        "robots": (5, 0, "HostDelay"),
        "slow": (4, 0, "HostDelay"),
        "fresh": (3, 0, "WorkersBusy"),
        "retried": (0, 2, "RetryDelay"),
        "short": (0, 0, "Fetching"),
    }
    assert "HTTP 429" in found["angry"]["message"] and "Crawl-delay" in found["robots"]["message"]
    assert "every 3,600 s, by DOWNLOAD_DELAY" in found["slow"]["message"]
    assert found["narrow"]["downloads"] == 2 >= found["narrow"]["rate"] > found["fresh"]["rate"] == 0
    assert [row[0] for row in rows(on_run("hosts").out)] == ["HOST", *found]
    run.set_paused(True)
    assert {one["reason"] for one in hosts().values()} == {"Paused"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["drop", "("], "is not valid: missing )"),
        (["queue", "--match", "(?=a)"], "no lookaround"),
        (["drop", "*/calendar/*"], "leave out a wildcard"),
        (["drop", ""], "would drop every request"),
        (["drop", "calendar|"], "would drop every request"),
        (["drop", "a" * 501], "501 characters, over 500"),
        (["drop", ".{1000}.{1000}"], "too complex"),
        (["drop", "caf\udce9"], "not valid UTF-8"),
        (["drop", "https://ann:hunter2@shop"], "without their user and password"),
        (["drop", "other", "--undo"], "no such drop in force. It has: none"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(run, on_run, arguments, cause):
    Member(run).queue(calendar(3))

    code, out, err = on_run(*arguments)

    assert (code, out) == (2, "") and cause in err and "hunter2" not in err and err.count("\n") == 1
    assert (run.snapshot().state.queued, run.snapshot().state.drops) == (3, {})


def test_python_has_the_same_and_a_run_takes_only_so_many_drops(run, shared_redis):
    Member(run).queue(calendar(3))
    with api.connect(redis_url=shared_redis.url) as fleet:
        crawl = fleet.crawl(run.crawl)

        assert list(crawl.queue("/2")) == [
            api.QueuedRequest("https://shop.test/calendar/2", "shop.test", "queued")
        ]
        assert [crawl.drop(f"/{n}$") for n in range(1, 31)] == [1, 1] + [0] * 28
        assert [(one.host, one.queued) for one in crawl.hosts()] == [("shop.test", 1)]
        crawl.undo_drop("/1$")
        with pytest.raises(api.Error, match="takes 30 drops"):
            crawl.drop("more")
        run.stop("cancelled")
        with pytest.raises(api.Error, match="has ended or is finishing"):
            crawl.drop("/1$")
