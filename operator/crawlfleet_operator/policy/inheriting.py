"""When a Crawl takes its project's code and defaults, and what forbids it.

A run takes them at its turn and keeps them. So a deploy changes nothing in a Crawl that rests or runs.
"""

from datetime import datetime

from msgspec.structs import replace

from ..crawl import Object, PodSettings, Store
from ..observed import Observed
from ..project import Defaults, bundle_of, merged
from ..resource import Crawl
from ..status import Status, Trouble
from .conditions import conditions

_LIVE_REDIS = ("memory", "storage")  # A run that lacks room goes on once these are raised.
# They may be all that frees a run from a quota, a policy, a memory limit or a node pool that is gone.
_POD_SETTINGS = PodSettings.__struct_encode_fields__


def trouble(own: Object, status: Status, project: Defaults, code_fault: Trouble | None) -> Trouble | None:
    """Why a Crawl with the spec `own` cannot take the project as it is now."""
    spec, name = merged(own, project), own["project"]
    bundle, spider = bundle_of(spec, project), spec.spider
    if spider and not (bundle or spider.image or spider.config_map):
        return Trouble("NoCode", f'Project "{name}" has no code yet. `crawlfleet deploy --all` sends it.')
    if bundle and (spec.store or Store()).url != project.own_store.url:
        message = (
            f'The code of project "{name}" is a bundle in the project\'s store, and workers open only one '
            "store. Remove store.url from the Crawl, or give it a project of its own."
        )
        return Trouble("BundleInOtherStore", message)
    was_external = bool(merged(own, status.inherited or Defaults()).redis.url_from)
    if any(past.start_time for past in status.runs) and was_external != bool(spec.redis.url_from):
        message = (
            f'Project "{name}" would move the Crawl between its own Redis and redis.urlFrom, and it would '
            "forget its earlier runs. Make a new Crawl, or change the project."
        )
        return Trouble("RedisMoved", message)
    return code_fault if bundle else None


def may_take(own: Object, status: Status, project: Defaults) -> bool:
    """Whether the run has nothing yet that depends on its code or its store."""
    if status.pages or status.items or status.failures or status.queued or status.in_flight:
        return False
    store = merged(own, project).store or Store()
    return not status.store or status.awaits_store or status.store.place == store.place


def followed(own: Object, status: Status, project: Defaults) -> Status:
    """Takes the few fields that cannot wait for the next turn."""
    held = status.inherited
    is_unused = not status.run and not (status.store and status.store.owner)
    if held is None or (is_unused and held.store != project.store):
        return replace(status, inherited=project, redis_asleep=_is_asleep(status))
    held = replace(held, store=_with(held.store, project.store, "retain"))
    if own.get("schedule"):
        held = replace(held, time_zone=project.time_zone)
    if status.has_turn:
        held = replace(held, redis=_with(held.redis, project.redis, *_LIVE_REDIS))
    if status.has_turn and status.is_held_up:
        redis = _with(held.redis, project.redis, *_POD_SETTINGS)
        held = replace(held, redis=redis, workers=_with(held.workers, project.workers, *_POD_SETTINGS))
    return replace(status, inherited=held)


def without_project(crawl: Crawl, absence: Trouble, now: datetime) -> Status:
    """For a Crawl that has never run, and cannot yet know its store."""
    status = replace(
        crawl.status,
        observed_generation=crawl.metadata.generation,
        reason=absence.reason,
        message=absence.message,
        redis_asleep=_is_asleep(crawl.status),
    )
    return replace(status, conditions=conditions(status, absence, Observed(), None, now))


def _is_asleep(status: Status) -> bool:
    return status.redis_asleep or status.observed_generation < 0  # A new Crawl has no Redis.


def _with(held: Object, live: Object, *names: str) -> Object:
    kept = {name: value for name, value in held.items() if name not in names}
    return kept | {name: live[name] for name in names if name in live}
