"""`crawlfleet deploy --all` and `rollback`, as far as they go with no cluster."""

import shutil
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
import yaml
from cronsim import CronSim

from crawlfleet_cli.deploying import project_spec, rollback, spreading
from crawlfleet_cli.deploying.choices import Choices
from crawlfleet_cli.deploying.project_crawls import (
    about_lacking,
    about_own_code,
    names_of,
    plan,
    spare_left_out,
)
from crawlfleet_cli.errors import CommandError
from kit.fleets import write_files

NIGHTLY, WEEKLY = Choices(schedule="0 2 * * *"), Choices(schedule="0 2 * * 1")


def spider(name):
    return f"import scrapy\nclass One(scrapy.Spider):\n    name = {name!r}"


@pytest.fixture
def deploy(crawlfleet, root, monkeypatch):
    for name in ("SCRAPY_SETTINGS_MODULE", "SCRAPY_PROJECT"):
        monkeypatch.delenv(name, raising=False)
    write_files(root, {f"shop/spiders/{name}.py": spider(name) for name in ("new_books", "toys")})

    def call(*options, folder=root):
        monkeypatch.chdir(folder)
        return crawlfleet("deploy", *options)

    return call


def test_any_checkout_gives_the_same_manifests(deploy, root, tmp_path):
    options = "--all", "--dry-run", "--schedule", "0 2 * * *", "--spread", "1h", "--max-runs", 3, "-s", "A=1"
    done = deploy(*options)

    project, *crawls = yaml.safe_load_all(done.out)
    assert project["metadata"]["name"] == "shop"
    assert project["spec"] | {"code": None} == {"maxConcurrentRuns": 3, "settings": {"A": "1"}, "code": None}
    assert {one["metadata"]["name"]: one["spec"]["spider"]["name"] for one in crawls} == {
        "new-books": "new_books",
        "toys": "toys",
    }
    assert len({one["spec"]["schedule"] for one in crawls}) == 2
    assert deploy(*options, folder=shutil.copytree(root, tmp_path / "other") / "shop").out == done.out


def test_a_spider_that_cannot_be_imported_stops_the_deploy(deploy, root):
    write_files(root, {"shop/spiders/toys.py": "\nimport nowhere"})
    done = deploy("--all", "--dry-run")
    assert (done.code, done.out) == (2, "")
    assert "shop/spiders/toys.py, line 2" in done.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "either a SPIDER, or --all"),
        ("toys --all", "either a SPIDER, or --all"),
        ("toys --max-runs 2", "--max-runs is for a whole project"),
        ("--all -a x=1", "-a is for one spider"),
        ("--all --prune", "nor with --diff or --prune"),
        ("--all --name Shop", 'cannot be named "Shop"'),
        ("--all --schedule nightly", 'schedule "nightly"'),
        ("--all --time-zone Berlin", '"Berlin" is unknown'),
        ("--all --spread 2h", "Also give --schedule"),
        ("--all --schedule @daily --spread 30", "such as 45m"),
        ("--all --platform mips", 'not "mips"'),
        ("--all --requirements none.txt", "none.txt"),
        ("--all -s API_KEY=hunter2", "looks like a password"),
        ("--all -s FLEET_LEASE_SECONDS=hunter2", "refuse the value of -s FLEET_LEASE_SECONDS"),
        ("--all -s FLEET_INCREMENTAL=perhaps", "refuse the value of -s FLEET_INCREMENTAL"),
        ("--all -s FLEET_MAX_DROP=20", "For 20%, write 0.2"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(deploy, options, cause):
    done = deploy(*options.split(), "--dry-run")
    assert (done.code, done.out) == (2, "")
    assert cause in done.err
    assert "hunter2" not in done.err


def test_values_that_a_worker_takes_are_not_refused():
    settings = {"FLEET_LEASE_SECONDS": "5", "FLEET_INCREMENTAL": "True", "FLEET_BLOCK_STATUSES": "403,429"}
    assert project_spec.given(None, None, None, settings, None) == {"settings": settings}


def test_a_second_deploy_changes_only_what_differs():
    crawls = plan("shop", ["a", "b"], NIGHTLY, []).added

    same = plan("shop", ["a", "b"], NIGHTLY, crawls)
    assert (same.added, same.changed, same.gone, same.notes) == ([], [], [], [])
    later = plan("shop", ["b", "c"], WEEKLY, crawls)
    assert list(map(names_of, (later.added, later.changed, later.gone))) == [["c"], ["b"], ["a"]]


def test_every_remembered_option_is_listed_and_no_value_of_a_setting():
    store = {"url": "s3://b/p", "secretName": "aws"}
    earlier = project_spec.given(5, "Europe/Berlin", "shop:1", {"DOWNLOAD_DELAY": "0.05", "A": "1"}, store)

    def kept(asked):
        return " ".join(project_spec.kept_words(project_spec.joined(earlier, asked), asked))

    assert kept({}) == (
        "--time-zone Europe/Berlin --max-runs 5 --image shop:1 --store s3://b/p --store-secret aws "
        "-s DOWNLOAD_DELAY=... -s A=..."
    )
    again = project_spec.given(2, None, "shop:2", {"A": "2"}, {})
    assert kept(again) == "--time-zone Europe/Berlin -s DOWNLOAD_DELAY=..."


@pytest.mark.parametrize(
    ("left_out", "unread", "gone", "words"),
    [
        (["toys"], [], ["old"], "are left out, so their next runs would fail: toys."),
        ([], ["shop.broken"], [], "(shop.broken), so their next runs would fail: old, toys."),
    ],
)
def test_the_crawl_of_a_spider_that_is_only_left_out_is_not_pruned(left_out, unread, gone, words):
    found = plan("shop", ["books"], NIGHTLY, plan("shop", ["books", "old", "toys"], NIGHTLY, []).added)

    spare_left_out(found, left_out, unread)

    assert names_of(found.gone) == gone
    assert words in found.notes[0]


def test_the_crawls_whose_spiders_an_earlier_version_lacks_are_named():
    crawls = (
        plan("shop", ["apart", "books", "toys"], NIGHTLY, []).added + plan("mall", ["x"], NIGHTLY, []).added
    )
    crawls[0]["spec"]["spider"]["configMap"] = "own"

    assert about_lacking("shop", ["books"], crawls).endswith("would fail: toys.")
    assert about_lacking("shop", ["books", "toys"], crawls) is None


def test_a_crawl_that_leaves_the_code_of_its_project_is_told_with_the_way_back():
    (crawl,) = plan("shop", ["toys"], NIGHTLY, []).added
    crawl["metadata"]["namespace"] = "retail"
    assert about_own_code(crawl) is None

    crawl["spec"]["spider"]["configMap"] = "toys-project"
    assert about_own_code(crawl).endswith(
        """kubectl -n retail patch crawl toys --type=merge -p '{"spec": {"spider": {"configMap": null}}}'"""
    )
    del crawl["spec"]["project"]
    assert about_own_code(crawl) is None


def test_what_the_user_has_made_or_changed_is_left_alone():
    retimed, untimed, gone = plan("shop", ["a", "b", "c"], NIGHTLY, []).added
    retimed["spec"]["schedule"] = "@hourly"
    del untimed["spec"]["schedule"]
    copy = deepcopy(gone)
    copy["metadata"]["name"] = "c-de"
    strangers = plan("other", ["d"], NIGHTLY, []).added

    found = plan("shop", ["a", "b", "d"], WEEKLY, [retimed, untimed, gone, copy, *strangers])

    assert (found.changed, names_of(found.gone)) == ([], ["c"])
    (name,) = names_of(found.added)
    assert name.startswith("d-")
    assert [note.rpartition(" ")[2] for note in found.notes] == [f"{name}.", "b.", "c-de."]


@pytest.mark.parametrize("schedule", ["0 2 * * *", "30 23 * * *", "45 6,18 * * 1-5", "50 */6 * * *"])
def test_a_spread_schedule_has_each_run_later_by_one_amount_within_the_window(schedule):
    def times(text, after):
        return list(islice(CronSim(text, after), 12))

    start, delays = datetime(2030, 1, 1, 10, tzinfo=UTC), set()
    for number in range(40):
        moved = times(spreading.spread(schedule, 90, f"spider-{number}"), start)
        (delay,) = {new - old for old, new in zip(times(schedule, start), moved, strict=True)}
        delays.add(delay)
    assert timedelta(0) <= min(delays) <= max(delays) < timedelta(minutes=90)
    assert len(delays) > 25


@pytest.mark.parametrize(("schedule", "cause"), [("*/5 * * * *", "one number"), ("0 23 * * 1", "midnight")])
def test_a_schedule_that_cannot_be_spread_is_refused(schedule, cause):
    with pytest.raises(CommandError, match=cause):
        spreading.check(schedule, None, 120)


def test_rollback_takes_the_version_before_or_the_one_that_is_named():
    versions = [{"version": one, "code": {"bundle": one}, "deployedAt": ""} for one in ("ab1", "ab2", "cd3")]

    def choose(wanted, versions=versions):
        return rollback.choose("shop", versions, {"bundle": "cd3"}, wanted)["version"]

    assert (choose(None), choose("ab1"), choose("c")) == ("ab2", "ab1", "cd3")
    for wanted, cause in (("ab", "several"), ("x", "no versions"), ("", "no versions")):
        with pytest.raises(CommandError, match=cause):
            choose(wanted)
    with pytest.raises(CommandError, match="no earlier version"):
        choose(None, versions[-1:])


@pytest.mark.parametrize("arguments", [["stop"], ["stop", "-l", " "], ["pause", "a", "-l", "b=c"]])
def test_steering_needs_a_name_or_labels_and_never_takes_every_crawl_by_default(crawlfleet, arguments):
    done = crawlfleet(*arguments)
    assert done.code == 2
    assert "either a Crawl's NAME or -l" in done.err
