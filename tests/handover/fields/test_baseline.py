from datetime import UTC, datetime

import pytest

from crawlfleet_handover.fields import baseline
from crawlfleet_store.fields import Checks, FieldSummary
from crawlfleet_store.manifest import Manifest, Seal
from crawlfleet_store.store import open_store

NOW = datetime.now(UTC)
ENDINGS = {
    "good": {},
    "continuing": {},
    "empty": {"fields": FieldSummary(), "checks": Checks(incremental=True)},
    "stopped": {"shortfall": "the run was stopped"},
    "failed": {"outcome": "Failed", "shortfall": "the run failed", "checks": Checks(acceptable=True)},
}


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path), create=True)


def add_runs(store, endings):
    for number, ending in enumerate(endings.split(), 1):
        usual = {"outcome": "Succeeded", "reason": "", "ended_at": NOW, "fields": FieldSummary(uncounted=1)}
        seal = Seal(**usual | ENDINGS[ending]) if ending in ENDINGS else None
        continues = number - 1 if ending == "continuing" else None
        manifest = Manifest(
            crawl="shop", run=number, origin="shop", started_at=NOW, continues=continues, seal=seal
        )
        store.dataset("shop", number).publish(manifest, None)


def test_the_baseline_is_five_good_runs_and_starts_anew_at_an_accepted_one(store):
    def numbers():
        return [one.number for one in baseline.baseline_before(store, "shop", 12, warnings.append)]

    warnings = []
    add_runs(store, "good good good good stopped good failed empty good good unsealed good")
    store.objects.put("shop/10/manifest.json", b"{")

    assert numbers() == [9, 6, 4, 3, 2]
    assert len(warnings) == 1 and warnings[0].startswith("Run 10 is left out of the baseline")
    baseline.accept(store.dataset("shop", 7))
    assert numbers() == [9, 7]
    for number in 5, 11:
        with pytest.raises(baseline.Unacceptable):
            baseline.accept(store.dataset("shop", number))


@pytest.mark.parametrize(
    ("endings", "left"),
    [
        ("good good good", [3]),
        ("failed failed", [2]),
        ("good good failed failed", [2, 4]),
        ("good stopped continuing failed empty empty failed", [2, 3, 6, 7]),
    ],
)
def test_retention_leaves_the_last_good_run_and_a_baseline(store, endings, left):
    add_runs(store, endings)

    store.prune("shop", 1, baseline.spared(list(store.manifests("shop"))[::-1]))

    assert [one.run for one in store.manifests("shop")] == left
