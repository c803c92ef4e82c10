"""The Crawl in a file, checked as the cluster would check it, with its code and its variables."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from crawlfleet_operator.crawl import GROUP, KIND, VERSION, Object, Spec
from crawlfleet_operator.project import PROJECT_KIND, ProjectSpec, merged

from ..errors import CommandError
from ..seeds.reading import is_url
from ..terminal import note
from . import documents
from .code import project_here
from .config_data import contents_of, environment_of
from .documents import convert, without_nulls


@dataclass
class Manifest:
    name: str
    spec: Spec
    code: dict[str, bytes] | None  # The files of `spider.configMap`.
    env: dict[str, str]
    is_from_file: bool = True
    store_secret: dict[str, str] | None = None  # The variables of `store.secretName`.


def load(file: Path) -> Manifest:
    try:
        objects = documents.read(file)
        crawl = _only_crawl(objects)
        spec = _spec(without_nulls(crawl.get("spec") or {}), objects)
        _check(spec)
        manifest = Manifest(
            crawl["metadata"]["name"], spec, _code(spec, objects), environment_of(spec, objects)
        )
        if spec.store and spec.store.secret_name:
            contents = contents_of(objects, "Secret", spec.store.secret_name) or {}
            manifest.store_secret = {name: os.fsdecode(value) for name, value in contents.items()}
    except CommandError as error:
        raise CommandError(f"{file}: {error}") from None
    _note_ignored(spec)
    return manifest


def _only_crawl(objects: list[Object]) -> Object:
    crawls = [one for one in objects if one.get("kind") == KIND]
    if len(crawls) != 1:
        raise CommandError(f"it must hold one object of kind {KIND}, and holds {len(crawls)}.")
    crawl, name = crawls[0], crawls[0]["metadata"].get("name")
    if crawl.get("apiVersion") != f"{GROUP}/{VERSION}":
        raise CommandError(f"the Crawl's apiVersion must be {GROUP}/{VERSION}.")
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name):
        raise CommandError("the Crawl needs a metadata.name of lower-case letters, digits and hyphens.")
    if unknown := crawl.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
        raise CommandError(f'the Crawl has an unknown field "{min(unknown)}". Does it belong under spec?')
    return crawl


def _spec(own: Object, objects: list[Object]) -> Spec:
    spec: Spec = convert(own, Spec, "spec")
    if not spec.project:
        return spec
    for one in objects:
        if one.get("kind") == PROJECT_KIND and one["metadata"].get("name") == spec.project:
            place = f"{PROJECT_KIND} {spec.project}: spec"
            project = convert(without_nulls(one.get("spec") or {}), ProjectSpec, place)
            convert({name: getattr(project, name) for name in ("workers", "redis", "store")}, Spec, place)
            return merged(own, project)
    note(f"{PROJECT_KIND} {spec.project} is not in the file, so its defaults do not apply")
    return spec


def _check(spec: Spec) -> None:
    """What the CRD's rules would refuse."""
    if spec.spider and spec.rules is not None:
        raise CommandError("spec.rules is for the built-in spider, and cannot go together with spec.spider.")
    if not (spec.start_urls or spec.spider or spec.continuous):
        raise CommandError("the Crawl needs spec.startUrls or spec.spider.")
    if spec.workers.min > spec.workers.max:
        raise CommandError("spec.workers.min is above spec.workers.max.")
    if not spec.spider and (odd := [url for url in spec.start_urls if not is_url(url)]):
        raise CommandError(f"spec.startUrls: {odd[0][:200]!r} is not an http or https URL.")
    if spec.rules:
        from crawlfleet_worker.runtime.errors import FatalError
        from crawlfleet_worker.spiders import rules  # It brings in Scrapy.

        try:
            rules.check(convert(spec.rules, rules.Rules, "spec.rules"))
        except FatalError as error:
            raise CommandError(f"spec.{error.message}") from None


def _code(spec: Spec, objects: list[Object]) -> dict[str, bytes] | None:
    if not (spider := spec.spider):
        return None
    code = contents_of(objects, "ConfigMap", spider.config_map) if spider.config_map else None
    if code is None and not project_here() and "SCRAPY_SETTINGS_MODULE" not in os.environ:
        wanted = f'ConfigMap "{spider.config_map}"' if spider.config_map else "a ConfigMap of its code"
        raise CommandError(
            f'spider "{spider.name}" has no code here. '
            f"Run the command in its Scrapy project, or add {wanted} to the file."
        )
    if code is None and (absent := spider.config_map or spider.image):
        note(f"Using the Scrapy project here in place of {absent}")
    return code


def _note_ignored(spec: Spec) -> None:
    fields = {
        "schedule": spec.schedule,
        "suspend": spec.suspend,
        "commands": spec.commands,
        "redis.urlFrom": spec.redis.url_from,
        "workers.volumeMounts": spec.workers.volume_mounts,
    }
    if ignored := [name for name, value in fields.items() if value]:
        note(f"Without a cluster, these have no effect: {', '.join(ignored)}")
