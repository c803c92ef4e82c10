"""What `deploy --all` does to the CrawlProject. Nothing here talks to the cluster."""

import re
import shlex
from pathlib import Path

import msgspec

from crawlfleet_operator.crawl import GROUP, VERSION, Object
from crawlfleet_operator.project import PROJECT_KIND

from ..errors import CommandError
from . import layout
from .choices import ANNOTATION, Choices
from .crawl_names import plain_name
from .manifests import setting_value
from .secrets import is_secret_setting

MANAGER = "crawlfleet"

_SINGLE, _BY_NAME = ("maxConcurrentRuns", "timeZone"), ("code", "settings", "store")
_FLAGS = {
    "timeZone": "--time-zone",
    "maxConcurrentRuns": "--max-runs",
    "code.image": "--image",
    "store.url": "--store",
    "store.secretName": "--store-secret",
}


def name_for(root: Path, given: str | None) -> str:
    """By default that of the settings' package, which is the same in every checkout."""
    package = (layout.settings_module(root) or "").rpartition(".")[0].removeprefix("src.").partition(".")[0]
    name = plain_name(package or root.name) if given is None else given
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise CommandError(
            f'a project cannot be named "{name}". Give --name: up to 63 lower-case letters, digits and '
            "hyphens, with a letter first."
        )
    return name


def given(
    max_runs: int | None,
    time_zone: str | None,
    image: str | None,
    settings: dict[str, str],
    store: Object | None,
) -> Object:
    """The fields that the options set."""
    if secret := next((name for name, text in settings.items() if is_secret_setting(name, text)), None):
        raise CommandError(
            f"-s {secret} looks like a password, and anyone who may read the project would see it. Put it "
            f"in a Secret as FLEET_SETTING_{secret}, and name the Secret in the project's workers.envFrom."
        )
    values = {name: setting_value(text) for name, text in settings.items()}
    if any(name.startswith("FLEET_") for name in values):
        from .setting_checks import check  # It imports the whole worker.

        check(values)
    fields = {"maxConcurrentRuns": max_runs, "timeZone": time_zone, "settings": values}
    found: Object = _filled(fields | {"code": _filled({"image": image})})
    return found if store is None else found | {"store": store}


def owned(project: Object | None) -> Object:
    """The fields that earlier deploys have set, and that nobody has changed since."""
    if not project:
        return {}
    entries = project["metadata"].get("managedFields", [])
    ours = (one for one in entries if (one["manager"], one["operation"]) == (MANAGER, "Apply"))
    entry: Object = next(ours, {})
    fields, spec = entry.get("fieldsV1", {}).get("f:spec", {}), project["spec"]
    found = {name: spec.get(name) for name in _SINGLE if f"f:{name}" in fields}
    for name in _BY_NAME:
        keys = fields.get(f"f:{name}", {})
        found[name] = {key: value for key, value in spec.get(name, {}).items() if f"f:{key}" in keys}
    return _filled(found)


def joined(earlier: Object, later: Object) -> Object:
    both = {name: earlier.get(name, {}) | later.get(name, {}) for name in ("code", "settings")}
    return _filled(earlier | later | both)


def store_after(project: Object | None, spec: Object) -> Object:
    """Where the project's store is, once `spec` has been applied."""
    ours, live = owned(project).get("store", {}), project["spec"].get("store", {}) if project else {}
    kept = {key: live[key] for key in ("url", "secretName") if key in live and key not in ours}
    place: Object = kept | spec.get("store", {})
    return place


def manifest(name: str, spec: Object, choices: Choices) -> Object:
    metadata: Object = {"name": name}
    if choices != Choices():
        metadata["annotations"] = {ANNOTATION: msgspec.json.encode(choices).decode()}
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": PROJECT_KIND, "metadata": metadata, "spec": spec}


def changes(project: Object | None, spec: Object) -> list[str]:
    """A line for each field. A setting's value is not shown, since it may be the user's secret."""
    live, wanted = _flat(project["spec"] if project else {}), _flat(spec)
    lines = []
    for path in sorted({*wanted, *_flat(owned(project))}):
        old, new = live.get(path), wanted.get(path)
        if old == new:
            continue
        if path == "code.bundle":
            old, new = old and old[:12], new and new[:12]
        mark = "+" if old is None else "-" if new is None else "~"
        values = " -> ".join(str(one) for one in (old, new) if one is not None)
        lines.append(f"{mark} {path}" if path.startswith("settings.") else f"{mark} {path}: {values}")
    return lines


def kept_words(spec: Object, asked: Object) -> list[str]:
    """The options behind the fields that were not asked for this time. A setting's value is not shown."""
    fields, fresh = _flat(spec), _flat(asked)
    kept = {path: value for path, value in fields.items() if path not in fresh}
    words = [f"{flag} {shlex.quote(str(kept[path]))}" for path, flag in _FLAGS.items() if path in kept]
    return words + [f"-s {name}=..." for name in spec.get("settings", {}) if f"settings.{name}" in kept]


def _flat(spec: Object) -> Object:
    nested = {f"{name}.{key}": value for name in _BY_NAME for key, value in spec.get(name, {}).items()}
    return nested | {name: spec[name] for name in _SINGLE if name in spec}


def _filled(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value}
