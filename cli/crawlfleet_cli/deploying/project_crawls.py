"""What `deploy --all` does to a namespace's Crawls. Nothing here talks to the cluster."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from crawlfleet_operator.crawl import GROUP, KIND, VERSION, Object
from crawlfleet_operator.names import PROJECT_LABEL

from .choices import Choices
from .crawl_names import crawl_names, plain_name
from .spreading import spread

# The Crawl's name, and what deploy last gave it. A field that differs from this is the user's, even one
# that was removed, which `managedFields` cannot show. A copy under another name is the user's as a whole.
_GIVEN = f"{GROUP}/deployed"


@dataclass
class Plan:
    added: list[Object] = field(default_factory=list)
    changed: list[Object] = field(default_factory=list)
    gone: list[Object] = field(default_factory=list)  # Made by an earlier deploy, for a spider that is gone.
    deployed: list[str] = field(default_factory=list)  # The spiders of earlier deploys.
    notes: list[str] = field(default_factory=list)


def plan(project: str, spiders: Collection[str], choices: Choices, crawls: list[Object]) -> Plan:
    """`crawls` is all that the namespace has."""
    by_name = {crawl["metadata"]["name"]: crawl for crawl in crawls}
    members = {
        name: _spider_of(one) for name, one in by_name.items() if one["spec"].get("project") == project
    }
    made = {spider: name for name, spider in members.items() if _given(by_name[name]).get("spider") == spider}
    own = {name: spider for name, spider in members.items() if made.get(spider) != name}
    # A user's own Crawl that has its spider's name stands in for the one that deploy would make.
    standing_in = {spider for name, spider in own.items() if name == plain_name(spider)}
    names = made | crawl_names(set(spiders) - standing_in, made, by_name)

    found, kept = Plan(deployed=sorted(made)), []
    for spider, name in sorted(names.items()):
        schedule = choices.schedule and spread(choices.schedule, choices.spread or 0, name)
        if not (live := by_name.get(name)):
            found.added.append(_manifest(project, name, spider, schedule))
            if (usual := plain_name(spider)) in by_name and usual not in made.values():
                found.notes.append(
                    f"Crawl {usual} was not made for this project and is left alone, so the spider "
                    f'"{spider}" gets the Crawl {name}.'
                )
        elif spider not in spiders:
            found.gone.append(live)
        elif _is_timed_by_user(live, schedule):
            kept += [name] if schedule or "schedule" in _given(live) else []
        elif _given(wanted := _manifest(project, name, spider, schedule)) != _given(live):
            found.changed.append(wanted)
    orphans = [name for name, spider in own.items() if spider and spider not in spiders]
    apart = [name for name in members if "configMap" in by_name[name]["spec"].get("spider", {})]
    for crawls_named, text in (
        (kept, "keep the timing that you gave them"),
        (apart, "have code of their own in spider.configMap, and do not take the project's"),
        ([name for name in orphans if name not in apart], "of your own name a spider that was not found"),
    ):
        found.notes += [f"These Crawls {text}: {some(crawls_named)}."] if crawls_named else []
    return found


def spare_left_out(plan: Plan, spiders: Collection[str], unread: list[str]) -> None:
    """A spider whose file is left out is not gone. Any spider may be in a module that is `unread`."""
    if not (spared := [crawl for crawl in plan.gone if unread or _spider_of(crawl) in spiders]):
        return
    plan.gone = [crawl for crawl in plan.gone if crawl not in spared]
    where = (
        f"may be in a left-out file that cannot be imported ({some(unread, 3)})" if unread else "are left out"
    )
    plan.notes.append(
        f"These Crawls' spiders {where}, so their next runs would fail: {', '.join(names_of(spared))}. "
        "--prune keeps them. To ship an excluded file again, give --reset and the options that you still "
        "want. To delete a Crawl with its datasets, use `kubectl delete crawl`."
    )


def about_gone(crawls: list[Object]) -> str:
    return (
        f"These Crawls' spiders are gone, so their next runs would fail: {', '.join(names_of(crawls))}. "
        "--prune deletes them, with their datasets."
    )


def about_lacking(project: str, spiders: Collection[str], crawls: list[Object]) -> str | None:
    """For a project that is given code with only these `spiders`. `crawls` is all that the namespace has."""
    members = (one for one in crawls if one["spec"].get("project") == project and _spider_of(one))
    sharing = (one for one in members if "configMap" not in one["spec"]["spider"])
    if not (lacking := names_of([one for one in sharing if _spider_of(one) not in spiders])):
        return None
    return f"That version lacks the spiders of these Crawls, so their next runs would fail: {some(lacking)}."


def about_own_code(crawl: Object) -> str | None:
    """For a project's Crawl that `deploy SPIDER` has given code of its own."""
    spec, metadata = crawl["spec"], crawl["metadata"]
    if "project" not in spec or "configMap" not in spec.get("spider", {}):
        return None
    patch = json.dumps({"spec": {"spider": {"configMap": None}}})
    return (
        f"Crawl {metadata['name']} is of project {spec['project']}, but now has code of its own, which "
        "`deploy --all` does not change. To give it the project's code again, run: "
        f"kubectl -n {metadata['namespace']} patch crawl {metadata['name']} --type=merge -p '{patch}'"
    )


def names_of(crawls: list[Object]) -> list[str]:
    return [crawl["metadata"]["name"] for crawl in crawls]


def some(names: list[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _is_timed_by_user(crawl: Object, schedule: str | None) -> bool:
    """The user has changed its schedule, or given it a field with which the cluster would refuse this one."""
    spec = crawl["spec"]
    if spec.get("schedule") not in (_given(crawl).get("schedule"), schedule):
        return True
    return bool(
        spec.get("continuous") or "ttlSecondsAfterFinished" in spec if schedule else "timeZone" in spec
    )


def _manifest(project: str, name: str, spider: str, schedule: str | None) -> Object:
    timing = {"schedule": schedule} if schedule else {}
    metadata = {
        "name": name,
        "labels": {PROJECT_LABEL: project},
        "annotations": {_GIVEN: json.dumps({"name": name, "spider": spider} | timing)},
    }
    spec = {"project": project, "spider": {"name": spider}} | timing
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": metadata, "spec": spec}


def _given(crawl: Object) -> dict[str, str]:
    with suppress(msgspec.DecodeError):
        text = crawl["metadata"].get("annotations", {}).get(_GIVEN, "{}")
        if (given := msgspec.json.decode(text, type=dict[str, str])).get("name") == crawl["metadata"]["name"]:
            return given
    return {}


def _spider_of(crawl: Object) -> str:
    return str(crawl["spec"].get("spider", {}).get("name", ""))
