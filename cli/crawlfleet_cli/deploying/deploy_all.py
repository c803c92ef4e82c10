"""`crawlfleet deploy --all` in a cluster. It can be cut off at any step, and run again."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from rich.filesize import decimal

from crawlfleet import Error, NotFound
from crawlfleet._targets.namespace import Namespace
from crawlfleet_operator.crawl import PLURAL, Object
from crawlfleet_operator.names import PROJECT_LABEL
from crawlfleet_store.store import Store

from ..errors import CommandError
from ..terminal import counted, note, show
from . import bundling, project_code, project_crawls, project_spec
from .choices import Choices, remembered
from .deployed_project import DeployedProject
from .project_crawls import Plan, names_of, some
from .request import Request, check_timing

_AT_ONCE = 8
_MANY_RUNS = 10


def deploy(place: Namespace, request: Request, *, only_show: bool) -> None:
    project, name = DeployedProject(place, request.name), request.name
    choices, spec = _with_earlier(request, project)
    store = project_spec.store_after(project.body, spec)
    if request.spec.get("store") == {} and store:
        raise CommandError(
            f"project {name} has a store.url that no deploy gave it. Remove that with kubectl."
        )

    deployed = None
    if (bundle := project.code.get("bundle")) and store == project.store:
        deployed = bundling.libraries_in(_open_store(place, project, store), bundle)
    has_image = "image" in project.code | spec.get("code", {})
    draft, found = project_code.prepare(
        request.root, choices, deployed, typed=request.choices, upgrade=request.upgrade, has_image=has_image
    )
    spiders = found.names
    plan = project_crawls.plan(name, spiders, choices, place.cluster.get(PLURAL)["items"])
    project_crawls.spare_left_out(plan, found.left_out, found.unread)
    if plan.deployed and set(plan.deployed).isdisjoint(spiders) and not (request.is_named or request.prune):
        raise CommandError(
            f"project {name} has other spiders ({some(plan.deployed, 3)}) and none of these, so it may be "
            f"somebody else's. Give this one a name with --name, or replace that one with --name {name}."
        )
    whole = project_spec.joined(spec, {"code": {"bundle": draft.bundle.hash}})
    _show_changes(place, project, whole, choices, plan, prune=request.prune)
    if only_show:
        return

    if not store and store != project.store:  # The operator starts the namespace's store for a project.
        code = project_spec.owned(project.body).get("code")
        project.apply(
            project_spec.manifest(name, project_spec.joined({}, spec | {"code": code or {}}), choices)
        )
    _send(draft, _open_store(place, project, store))
    project.apply(project_spec.manifest(name, whole, choices))
    project.wait_until("Ready")
    _apply_crawls(place, plan, prune=request.prune)
    selector = f"-l {PROJECT_LABEL}={name}"
    if plan.deployed and bundle != draft.bundle.hash:
        note(f"Each Crawl takes the new code at its next run. `crawlfleet rerun {selector}` starts them now.")
    show(f"Deployed project {name} with {counted(len(spiders), 'spider')}. Next: crawlfleet list {selector}")


def upload(place: Namespace, request: Request, draft: bundling.Draft) -> None:
    """For manifests that somebody else applies."""
    project = DeployedProject(place, request.name)
    store = request.spec.get("store", project.store or {})
    if not store and store != project.store:
        raise CommandError(
            f"the namespace's store starts with its first project, and there is no project {request.name} "
            "that uses it. Apply the manifests of --dry-run, and then upload."
        )
    _send(draft, _open_store(place, project, store))


def _with_earlier(request: Request, project: DeployedProject) -> tuple[Choices, Object]:
    if request.reset:
        choices, spec = request.choices, project_spec.joined({}, request.spec)
    else:
        choices = request.choices.after(remembered(project.body))
        spec = project_spec.joined(project_spec.owned(project.body), request.spec)
    kept = [one for one in choices.words if one not in request.choices.words]
    if kept := kept + project_spec.kept_words(spec, request.spec):
        note(f"From earlier deploys, until you give --reset: {' '.join(kept)}")
    if spec.get("settings", {}).keys() - request.spec.get("settings", {}).keys():
        note("A setting that was given with -s wins over settings.py.")
    check_timing(choices, spec)
    return choices, spec


def _open_store(place: Namespace, project: DeployedProject, store: Object) -> Store:
    if not store:
        project.wait_until("StoreReady")
    return place.access.store(store)


def _show_changes(
    place: Namespace, project: DeployedProject, spec: Object, choices: Choices, plan: Plan, *, prune: bool
) -> None:
    before, after = remembered(project.body).words, choices.words
    lines = project_spec.changes(project.body, spec)
    lines += [f"- {one}" for one in before if one not in after]
    lines += [f"+ {one}" for one in after if one not in before]
    for mark, crawls in (("+", plan.added), ("~", plan.changed)):
        lines += [f"{mark} {counted(len(crawls), 'Crawl')}: {some(names_of(crawls))}"] if crawls else []
    lines += [f"- Crawl {name}, with its datasets" for name in names_of(plan.gone) if prune]
    state = "is new" if not project.body else "changes" if lines else "is up to date"
    show(f'Project {project.name} in namespace "{place.cluster.namespace}" {state}{":" if lines else "."}')
    for line in lines:
        show(f"  {line}")

    for line in plan.notes:
        note(line)
    if plan.gone and not prune:
        note(project_crawls.about_gone(plan.gone))
    has_cap = "maxConcurrentRuns" in (project.body or {}).get("spec", {}) | spec
    if len(plan.added) > _MANY_RUNS and not has_cap and not choices.spread:
        note(f"All {len(plan.added):,} will run at once, each on two pods or more. --max-runs limits that.")


def _send(draft: bundling.Draft, store: Store) -> None:
    if sent := draft.send(store):
        size, whole = (decimal(sum(part.bytes for part in parts)) for parts in (sent, draft.bundle.parts))
        note(f"Sent {size} of the {whole} of code and libraries to the store.")


def _apply_crawls(place: Namespace, plan: Plan, *, prune: bool) -> None:
    """A Crawl that the cluster refuses, as for a quota or a field of the user's, holds up no other."""

    def apply(crawl: Object) -> str | None:
        try:
            place.cluster.apply(PLURAL, crawl, project_spec.MANAGER)
        except Error as error:
            return f"Crawl {crawl['metadata']['name']} was not applied: {error}"
        return None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        refusals = list(filter(None, pool.map(apply, [*plan.added, *plan.changed])))
    for line in refusals:
        note(line)
    if refusals:
        raise CommandError(f"the project is deployed, but for the {counted(len(refusals), 'Crawl')} above.")
    for name in names_of(plan.gone) if prune else ():
        with suppress(NotFound):
            place.cluster.delete(PLURAL, name)
