"""A Crawl's workers, and the files that they read."""

import json

from msgspec.structs import replace

from .. import names
from ..assignment import assignment
from ..config import Config
from ..crawl import Object, PodSettings, SecretKey, Spec
from ..observed import Observed
from ..pod_settings import layered
from ..resource import Crawl
from ..status import Pinned, PinnedStore
from . import pod
from .parts import ACCESS_ANNOTATION, child, digest, given, labels, selector

_USER = 65532
_GRACE_SECONDS = 60
_RESOURCES = {"requests": {"cpu": "100m", "memory": "192Mi"}}
_ASSIGNMENT_FOLDER, _CODE_FOLDER = "/crawlfleet/assignment", "/crawlfleet/code"
# A worker of release 0.1.0 passes over `bundle`, and would run the spider of its image. It fails on this.
_NO_BUNDLES = {"project.zip": "This is no zip file. Only a worker that is too old for bundles opens it."}


def objects(crawl: Crawl, observed: Observed, config: Config) -> list[Object]:
    name, pinned = crawl.metadata.name, crawl.status.pinned or Pinned()
    spec = replace(crawl.spec, rules=pinned.rules, spider=pinned.spider)
    store = crawl.status.store
    told = assignment(
        spec,
        crawl=crawl.metadata.uid,
        name=name,
        run=crawl.status.run,
        code=_ASSIGNMENT_FOLDER if pinned.bundle else pinned.code and _CODE_FOLDER,
        bundle=pinned.bundle,
        store=(store.url or names.STORE_URL) if store else None,
    )
    content = {"data": {"assignment.json": json.dumps(told)} | (_NO_BUNDLES if pinned.bundle else {})}
    files = {_ASSIGNMENT_FOLDER: _config_map(crawl, names.assignment(name, digest(told)), content)}
    if pinned.code:
        files[_CODE_FOLDER] = _config_map(crawl, names.code(name, pinned.code), observed.codes[pinned.code])
    settings = _settings(spec, config)
    version = observed.access.version + (store.key_version if store else "")
    metadata = {
        "labels": labels(crawl, "worker") | given(**{names.PROJECT_LABEL: spec.project}),
        "annotations": {ACCESS_ANNOTATION: version},
    }
    own = {"metadata": metadata, "spec": _pod(name, spec, settings, files, _store_variables(store), config)}
    return [*files.values(), _deployment(crawl, pod.template(own, settings, _USER, config))]


def _settings(spec: Spec, config: Config) -> Object:
    workers = spec.workers
    if workers.service_account_name not in config.allowed_service_accounts:
        workers = replace(workers, service_account_name=None)
    # Our requests could be above the limits that a Crawl gives.
    usual = PodSettings(
        resources=None if workers.resources else _RESOURCES, termination_grace_period_seconds=_GRACE_SECONDS
    )
    return layered(usual, config.pod_defaults.all, config.pod_defaults.workers, workers)


def _store_variables(store: PinnedStore | None) -> list[Object]:
    """The prefix keeps them apart from the variables of the user's own feeds."""
    secret = store and (store.secret_name if store.url else names.STORE)
    return [{"prefix": "FLEET_STORE_", "secretRef": {"name": secret}}] if secret else []


def _config_map(crawl: Crawl, name: str, content: Object) -> Object:
    return child(crawl, "v1", "ConfigMap", name, "worker", immutable=True, **content)


def _deployment(crawl: Crawl, template: Object) -> Object:
    spec = {
        "replicas": crawl.status.desired_workers,
        "revisionHistoryLimit": 0,
        # All at once, so that the fleet has one set of settings. Leases make that safe.
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": "100%"}},
        "selector": {"matchLabels": selector(crawl, "worker")},
        "template": template,
    }
    return child(crawl, "apps/v1", "Deployment", names.workers(crawl.metadata.name), "worker", spec=spec)


def _pod(
    name: str, spec: Spec, settings: Object, files: dict[str, Object], env_from: list[Object], config: Config
) -> Object:
    sources: dict[str, Object] = {"/tmp": {"emptyDir": {}}}
    sources |= {path: {"configMap": {"name": file["metadata"]["name"]}} for path, file in files.items()}
    taken = {mount["mountPath"] for mount in settings.get("volumeMounts", [])}
    ours = {path: f"crawlfleet-{path.rpartition('/')[2]}" for path in sources if path not in taken}
    container = _image(spec, config) | {
        "name": "worker",
        "command": ["python", "-m", "crawlfleet_worker", f"{_ASSIGNMENT_FOLDER}/assignment.json"],
        "env": _env(name, spec, settings),
        "volumeMounts": [{"name": ours[path], "mountPath": path} for path in ours],
    }
    return {
        "containers": [container | given(envFrom=[*settings.get("envFrom", []), *env_from])],
        "volumes": [{"name": ours[path], **sources[path]} for path in ours],
    }


def _image(spec: Spec, config: Config) -> Object:
    if spec.spider and spec.spider.image:
        return {"image": spec.spider.image}
    image = config.browser_image if (spec.rules or {}).get("render") else config.image
    return {"image": image, "imagePullPolicy": config.image_pull_policy, "workingDir": "/tmp"}


def _env(name: str, spec: Spec, settings: Object) -> list[Object]:
    source = spec.redis.url_from or SecretKey(names.redis(name), names.URL_KEY)
    claims = {volume["name"] for volume in settings.get("volumes", []) if "persistentVolumeClaim" in volume}
    lasting = [mount["mountPath"] for mount in settings.get("volumeMounts", []) if mount["name"] in claims]
    variables: list[Object] = [
        {"name": "HOME", "value": "/tmp"},
        {"name": "PYTHONUNBUFFERED", "value": "1"},
        {"name": "FLEET_VOLUMES", "value": ":".join(lasting)},
        *settings.get("env", []),
        {"name": "FLEET_WORKER", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "FLEET_REDIS_URL", "valueFrom": {"secretKeyRef": {"name": source.name, "key": source.key}}},
    ]
    return list({variable["name"]: variable for variable in variables}.values())
