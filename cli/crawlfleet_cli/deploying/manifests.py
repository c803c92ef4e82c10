"""The Crawl of a project's spider, and the ConfigMap with the project's code."""

import json
import zipfile
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrapy.utils.project import get_project_settings

from crawlfleet_operator.crawl import GROUP, KIND, VERSION, Object
from crawlfleet_worker.bootstrap import blame, project
from crawlfleet_worker.bootstrap.assignment import SpiderChoice
from crawlfleet_worker.runtime.errors import FatalError

from ..errors import CommandError
from ..terminal import note
from . import crawl_names, layout, packaging
from .archives import size_of, zipped

MAX_ZIP_BYTES = 1_000_000  # A ConfigMap holds 1 MiB.

_MAX_SOURCE_BYTES = 50_000_000


def manifests(
    spider: str,
    name: str | None,
    args: dict[str, str],
    settings: dict[str, str],
    image: str | None,
    include: list[Path],
    exclude: list[str],
) -> list[Object]:
    """The ConfigMap of the code, unless there is an image, and then the Crawl."""
    name = name or crawl_names.plain_name(spider)
    if not crawl_names.is_valid(name):
        raise CommandError(
            f'a Crawl cannot be named "{name}". Give --name: up to 46 lower-case letters, digits and '
            "hyphens, with a letter first."
        )
    if image and (include or exclude):
        raise CommandError("--include and --exclude shape the ConfigMap, and with --image there is none.")
    source = {"image": image} if image else {"configMap": f"{name}-project"}
    spec: Object = {"spider": {"name": spider} | source}
    if args:
        spec["spider"]["args"] = args
    if settings:
        spec["settings"] = {key: setting_value(text) for key, text in settings.items()}
    crawl = {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": {"name": name}, "spec": spec}
    if image:
        return [crawl]
    files = {"project.zip": b64encode(_code(spider, include, exclude)).decode()}
    metadata = {"name": source["configMap"]}
    return [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": files}, crawl]


def store_field(store: str | None, secret: str | None) -> Object | None:
    """`spec.store`. A pod reaches no folder here, so the word "namespace" cannot be taken for one."""
    if store is not None and store.startswith("s3://"):
        return {"url": store} | ({"secretName": secret} if secret else {})
    if secret:
        raise CommandError("--store-secret is for a bucket. Also give --store s3://BUCKET/PREFIX.")
    if store not in (None, "namespace"):
        raise CommandError(
            "a cluster cannot use a folder of this machine. "
            "Give --store namespace for the namespace's own store, or --store s3://BUCKET/PREFIX."
        )
    return None if store is None else {}


def setting_value(text: str) -> Any:
    """As with `scrapy crawl -s`, a value is text, or JSON for a dict."""
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    return text


def _code(spider: str, include: list[Path], exclude: list[str]) -> bytes:
    """The same files give the same bytes, so a deploy with no change is no edit."""
    root = layout.project_root()
    module, exclude = _module_of(spider, root), list(map(layout.pattern_from_root, exclude))
    for with_data in (True, False):  # What the code names may be a large file that it writes.
        chosen = packaging.packages_of(root, include, exclude, module, with_data=with_data)
        size = sum(map(size_of, chosen.files.values()))
        if size <= _MAX_SOURCE_BYTES:
            size = len(archive := zipped(chosen.files, zipfile.ZIP_DEFLATED))
        if size <= MAX_ZIP_BYTES:
            for line in (*chosen.notes, *map(packaging.idle_exclude_note, chosen.idle_excludes)):
                note(line)
            return archive
    largest = max(chosen.files, key=lambda name: size_of(chosen.files[name]))
    raise CommandError(
        f"the project takes {size / 1e6:.1f} MB, and a ConfigMap holds 1 MB. Its largest file is {largest}. "
        "Leave files out with --exclude, use `deploy --all`, or build an image and give --image."
    )


def _module_of(spider: str, root: Path) -> str:
    project.add_to_path(root)
    try:
        return project.load_spider(SpiderChoice(spider), get_project_settings(), "this project").__module__
    except FatalError as refusal:
        raise CommandError(refusal.message) from None
    except (Exception, SystemExit) as error:
        raise CommandError(f"the project cannot be loaded: {blame.with_place(error)}") from None
