"""`crawlfleet rollback`: gives a project one of its earlier versions of the code."""

from crawlfleet._targets.namespace import Namespace
from crawlfleet_operator.crawl import PLURAL, Object
from crawlfleet_store.errors import Damaged

from ..errors import CommandError
from ..terminal import note, show
from .deployed_project import DeployedProject
from .project_crawls import about_lacking


def roll_back(place: Namespace, name: str, version: str | None) -> None:
    project = DeployedProject(place, name)
    if not project.body:
        raise CommandError(
            f'namespace "{place.cluster.namespace}" has no project "{name}". See `kubectl get crawlprojects`.'
        )
    found = choose(name, project.body.get("status", {}).get("versions", []), project.code, version)
    warning = None
    if digest := found["code"].get("bundle"):
        bundles = place.access.store(project.store or {}).bundles
        try:
            bundle = bundles.get(digest)
            bundles.put(bundle, {})  # This finds a missing part, and keeps a sweep off the rest.
        except Damaged:
            raise CommandError(
                f"the store of project {name} lacks version {found['version']}. Deploy that code again."
            ) from None
        if bundle.spiders:
            warning = about_lacking(name, bundle.spiders, place.cluster.get(PLURAL)["items"])
    project.set_code(found["code"])
    project.wait_until("Ready")
    if warning:
        note(warning)
    show(f"Project {name} has version {found['version']} again. Each Crawl takes it at its next run.")


def choose(name: str, versions: list[Object], current: Object, wanted: str | None) -> Object:
    """By default the latest that is not the current one. `wanted` is a version's name, or its start."""
    if wanted is None:
        found = [one for one in versions if one["code"] != current][-1:]
    else:
        found = [one for one in versions if one["version"] == wanted]
        found = found or [one for one in versions if wanted and one["version"].startswith(wanted)]
    if len(found) == 1:
        return found[0]
    what = "no earlier version" if wanted is None else f'{"several" if found else "no"} versions "{wanted}"'
    has = ", ".join(f"{one['version']} ({one['deployedAt']})" for one in reversed(versions))
    raise CommandError(f"project {name} has {what}." + (f" It has: {has}." if has else ""))
