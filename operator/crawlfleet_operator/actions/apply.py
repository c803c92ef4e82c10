"""Makes a Crawl's children what they should be. It writes only where they differ."""

from ..children.parts import digest
from ..crawl import GROUP, Object
from ..kube.api import Api, Refused
from ..kube.cache import LabelledCache, ObjectCache
from ..status import Trouble
from . import drift, refusals

PLURALS = {
    "ConfigMap": "configmaps",
    "Deployment": "deployments",
    "NetworkPolicy": "networkpolicies",
    "PersistentVolumeClaim": "persistentvolumeclaims",
    "Secret": "secrets",
    "Service": "services",
    "StatefulSet": "statefulsets",
}
_DISPOSABLE = ("configmaps", "networkpolicies")
# A field that is no longer wanted shows in nothing else.
_DIGEST_ANNOTATION = f"{GROUP}/applied"
# What an admission policy made of the fields that it changed. Applying them again would change nothing.
_ADMITTED_ANNOTATION = f"{GROUP}/admitted"


async def apply(api: Api, cache: ObjectCache, children: list[Object]) -> Trouble | None:
    refusal = None
    for child in children:
        kind, name = child["kind"], child["metadata"]["name"]
        live = await cache.named(PLURALS[kind], name)
        if live and not cache.owns(live):
            # No later child may be made to use it.
            return Trouble("NameTaken", f'{kind} "{name}" exists and does not belong to this Crawl.')
        try:
            await apply_child(api, cache, child, live)
        except Refused as error:
            refusal = refusal or Trouble(f"{kind}Refused", refusals.explained(child, error))
            if kind == "Secret" and not live:
                break  # Each try has a new password, which would replace the pods each time.
    if not refusal:  # The pods may still need the old ones.
        await _prune(api, cache, children)
    return refusal


async def apply_child(api: Api, cache: LabelledCache, child: Object, live: Object | None) -> None:
    plural, name = PLURALS[child["kind"]], child["metadata"]["name"]
    metadata = child["metadata"] | {"annotations": {_DIGEST_ANNOTATION: digest(child)}}
    wanted = child | {"metadata": metadata}
    if live and ("deletionTimestamp" in live["metadata"] or _is_settled(wanted, live)):
        return
    cache.invalidate(plural)
    if live and plural == "persistentvolumeclaims" and _is_empty(live):
        # A claim's class cannot be changed, but one that is not bound holds nothing yet.
        await api.delete(plural, name, resourceVersion=live["metadata"]["resourceVersion"])
    else:
        identity = {"uid": live["metadata"]["uid"]} if live else {}
        made = await api.apply(plural, child | {"metadata": metadata | identity})
        if made and not _is_settled(wanted, made):
            await api.annotate(plural, name, {_ADMITTED_ANNOTATION: _changes(wanted, made)})


def _is_settled(wanted: Object, live: Object) -> bool:
    admitted = live["metadata"].get("annotations", {}).get(_ADMITTED_ANNOTATION)
    return drift.holds(wanted, live) or admitted == _changes(wanted, live)


def _changes(wanted: Object, live: Object) -> str:
    return digest(list(drift.differences(wanted, live)))


def _is_empty(claim: Object) -> bool:
    """One from a backup is `Pending` too, until it is given its data."""
    has_source = claim["spec"].keys() & {"dataSource", "dataSourceRef", "selector", "volumeName"}
    return claim["status"]["phase"] == "Pending" and "ownerReferences" in claim["metadata"] and not has_source


async def _prune(api: Api, cache: ObjectCache, children: list[Object]) -> None:
    wanted = {(PLURALS[child["kind"]], child["metadata"]["name"]) for child in children}
    for plural in _DISPOSABLE:
        for live in await cache.labelled(plural):
            if cache.owns(live) and (plural, live["metadata"]["name"]) not in wanted:
                cache.invalidate(plural)
                await api.delete(plural, live["metadata"]["name"], uid=live["metadata"]["uid"])
