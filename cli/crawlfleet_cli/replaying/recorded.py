"""The run that is replayed: what it was started with, and what it left out."""

from dataclasses import dataclass

from crawlfleet._changes.diffing import last_ended
from crawlfleet._runs.stored import StoredRun, stored_run
from crawlfleet._targets.base import Target
from crawlfleet_handover.fields.baseline import baseline_before
from crawlfleet_operator.crawl import Spec, Spider
from crawlfleet_store.archive import recipe
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.archive.recipe import Recipe
from crawlfleet_store.store import Store

from ..errors import CommandError
from ..local.arguments import require_project
from ..local.manifest import Manifest
from ..terminal import note


@dataclass
class Recorded:
    store: Store
    run: StoredRun
    archive: Archive
    recipe: Recipe

    @property
    def gaps(self) -> str | None:
        """Why it left out requests by design, if it did. A run that was stopped or broke off did not."""
        checks, seal = self.run.checks(), self.run.manifest.seal
        if not seal or (seal.shortfall and not checks.acceptable):
            return None
        reasons = {
            "was incremental": checks.incremental,
            "closed before it had fetched every page": checks.unfinished,
            "had requests dropped": self.run.remark_on_drops(),
            "had FLEET_MAX_PAGES_PER_HOST": self.recipe.limits_hosts,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def manifest(self, given_args: dict[str, str], given_settings: dict[str, str]) -> Manifest:
        """As the run was started. The user may give again what the store does not keep."""
        kept, which = self.recipe, f"run {self.run.number}"
        if kept.spider:
            require_project(
                f'{which} is of the spider "{kept.spider}", so replay needs its project, or a manifest '
                "with its code"
            )
        elif given_args:
            raise CommandError(f"-a is for a spider of your own, and {which} is of the built-in one.")
        if missing := [name for name in kept.missing_args if name not in given_args]:
            raise CommandError(
                f"{which} got spider arguments that are no named text, which the store does not keep: "
                f"{', '.join(missing)}. Give each with -a, or replay a manifest."
            )
        if masked := [name for name in kept.masked if name not in given_args | given_settings]:
            note(f"The store keeps no secret, so these are masked or unset: {', '.join(masked)}")
        spec = Spec(
            spider=Spider(kept.spider, args=kept.args | given_args) if kept.spider else None,
            start_urls=kept.start_urls,
            rules=kept.rules,
            settings=kept.settings | given_settings,
        )
        return Manifest(self.archive.manifest.crawl, spec, None, {}, is_from_file=False)

    def copy_baseline(self, target: Store) -> None:
        """The manifests of the good runs up to this one, with which the gates compare the next."""
        crawl = self.archive.manifest.crawl
        for good in baseline_before(self.store, crawl, self.run.number + 1, note):
            if manifest := self.store.dataset(crawl, good.number).manifest():
                target.dataset(crawl, good.number).publish(manifest, None)


def recorded_run(target: Target, number: int | None) -> Recorded:
    """By default, the latest that has ended."""
    if not (store := target.store()):
        raise CommandError(
            f"{target.name} has no store, and so no archive. Give it one, and set FLEET_ARCHIVE."
        )
    run = stored_run(store, target.name, last_ended(target) if number is None else number)
    archive = Archive.open(store, target.name, run.number)
    if archive.shortfall:
        raise CommandError(f"the archive of run {run.number} is not whole: {archive.shortfall}.")
    return Recorded(store, run, archive, recipe.read(run.dataset))
