"""Which of a store's runs are good, and which of those a new run is compared with."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from crawlfleet_store.dataset import Dataset
from crawlfleet_store.errors import Conflict, Damaged
from crawlfleet_store.fields import Checks, FieldSummary
from crawlfleet_store.manifest import Manifest
from crawlfleet_store.store import Store

from .gates import GoodRun

_RUNS = 5


class Unacceptable(Exception):
    """The message says why."""


def is_good(manifest: Manifest) -> bool:
    """It succeeded and is whole, or it has been accepted."""
    return manifest.seal is not None and manifest.seal.shortfall is None


def _as_baseline(manifest: Manifest) -> GoodRun | None:
    """An incremental run that found nothing new says nothing of the site."""
    if not (seal := manifest.seal) or not is_good(manifest):
        return None
    summary, incremental = (
        seal.fields or FieldSummary(uncounted=manifest.items),
        (seal.checks or Checks()).incremental,
    )
    return GoodRun(manifest.run, summary, incremental) if summary.items or not incremental else None


def baseline_before(store: Store, crawl: str, number: int, warn: Callable[[str], None]) -> list[GoodRun]:
    """The latest good runs, newest first, back to one that has been accepted. `warn` is told of damage."""
    found: list[GoodRun] = []
    for earlier in reversed([one for one in store.numbers(crawl) if one < number]):
        try:
            manifest = store.dataset(crawl, earlier).manifest()
        except Damaged as error:
            warn(f"Run {earlier} is left out of the baseline: {error}")
            continue
        if manifest and manifest.seal:
            found += filter(None, [_as_baseline(manifest)])
            if len(found) == _RUNS or manifest.seal.accepted_at:
                break
    return found


def spared(newest_first: Iterable[Manifest]) -> set[int]:
    """What retention must leave: the last good run, the latest of the baseline, and what they continue."""
    numbers, has_baseline = set[int](), False
    for manifest in newest_first:
        is_baseline = not has_baseline and _as_baseline(manifest) is not None
        if is_baseline or manifest.run in numbers or (not numbers and is_good(manifest)):
            numbers.update(filter(None, (manifest.run, manifest.continues)))
        has_baseline = has_baseline or is_baseline
        if has_baseline and manifest.run <= min(numbers):
            break
    return numbers


def accept(dataset: Dataset) -> None:
    """Makes the run a good one, and the first of the baseline. Its outcome stays as it was."""
    while True:
        if not (found := dataset.read()) or not (seal := found.manifest.seal):
            raise Unacceptable("it is not sealed")
        if not is_good(found.manifest) and (
            found.manifest.missing_items or not (seal.checks or Checks()).acceptable
        ):
            raise Unacceptable(f"its items may not be all, whatever the gates say: {seal.shortfall}")
        accepted = replace(seal, shortfall=None, accepted_at=datetime.now(UTC))
        try:
            dataset.publish(replace(found.manifest, seal=accepted), found.version)
        except Conflict:
            continue
        return
