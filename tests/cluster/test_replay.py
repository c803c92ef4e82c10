"""A site changes, a nightly run notices, and a replay repairs the data, with the `edit` role alone."""

import json

import pytest

from kit.changing_shop import write_project


@pytest.mark.slow
def test_a_renamed_class_is_noticed_and_the_data_repaired_with_no_further_request(
    shell, namespace, site, tmp_path
):
    def command(line, code=0):
        done = shell(f"cd project; crawlfleet {line} 2>&1")
        assert done.returncode == code, done.stdout
        return done.stdout

    def next_night(run):
        command("rerun shop")
        namespace.wait_for("shop", run=run)
        return namespace.finish("shop")

    write_project(tmp_path / "project", ".price", "SCHEDULER_IDLE_BEFORE_CLOSE = 0")
    command(f"deploy shop --store namespace -a url={site.url('/shop/catalog/0')}")
    assert [namespace.finish("shop")["phase"], next_night(2)["phase"]] == ["Succeeded", "Succeeded"]
    good = sorted(namespace.items("shop"), key=json.dumps)

    site.rename_prices()
    third = next_night(3)
    assert (third["phase"], third["reason"]) == ("Failed", "BelowBaseline")
    assert 'The field "price" is filled in 0 of 20 items' in third["message"]
    hits = site.count_hits()

    write_project(tmp_path / "project", ".amount")
    said = command("replay shop -o ../items.jsonl")
    assert "From run 3 to the replay: 0 added, 20 changed, 0 removed" in said
    repaired = map(json.loads, (tmp_path / "items.jsonl").read_text().splitlines())
    assert sorted(repaired, key=json.dumps) == good
    assert all(item["price"] for item in good) and site.count_hits() == hits
