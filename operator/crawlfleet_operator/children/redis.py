"""A Crawl's own Redis."""

from base64 import b64encode

from kubernetes.utils.quantity import parse_quantity

from .. import names, redis_volume
from ..config import Config
from ..crawl import Object
from ..observed import Observed
from ..pod_settings import layered
from ..resource import Crawl
from ..status import REDIS_LOG_TORN
from . import pod, redis_repair
from .parts import ACCESS_ANNOTATION, child, given, labels, selector

# The rest of the pod's memory is for the copy that rewriting the append-only file can make.
_USABLE_MEMORY = 0.6
# A queue that spills frees much memory. By default, Redis's allocator keeps that for ten seconds, and it
# counts against the pod's limit. A Crawl with no store does without this, so that an upgrade keeps its pod.
_ALLOCATOR = {"name": "JE_MALLOC_CONF", "value": "dirty_decay_ms:100"}
_USER = 999


def url(crawl: Crawl, password: str) -> str:
    host = f"{names.redis(crawl.metadata.name)}.{crawl.metadata.namespace}.svc"
    return f"redis://:{password}@{host}:{names.REDIS_PORT}"


def secret(crawl: Crawl, password: str) -> Object:
    # A file, because a command line would show the password to all on the node.
    texts = {
        names.PASSWORD_KEY: password,
        names.URL_KEY: url(crawl, password),
        "redis.conf": f"requirepass {password}\n",
    }
    return _child(crawl, "v1", "Secret", data={key: b64encode(texts[key].encode()).decode() for key in texts})


def claim(crawl: Crawl, observed: Observed) -> Object:
    """Not a claim template: those cannot grow, and would outlive the Crawl."""
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": redis_volume.size(crawl.spec.redis, observed.own_redis)}},
    }
    chosen = given(storageClassName=crawl.spec.redis.storage_class_name)
    return _child(crawl, "v1", "PersistentVolumeClaim", spec=spec | chosen)


def service(crawl: Crawl) -> Object:
    ports = [{"name": "redis", "port": names.REDIS_PORT, "protocol": "TCP"}]
    return _child(crawl, "v1", "Service", spec={"selector": selector(crawl, "redis"), "ports": ports})


def stateful_set(crawl: Crawl, observed: Observed, config: Config) -> Object:
    name, memory = names.redis(crawl.metadata.name), crawl.spec.redis.memory
    image, own = redis_volume.image(config.redis_image, observed), observed.own_redis
    options = {
        "--dir": "/data",
        "--appendonly": "yes",
        "--save": "",
        "--maxmemory": str(int(float(parse_quantity(memory)) * _USABLE_MEMORY)),
        "--maxmemory-policy": "noeviction",
    }
    container = {
        "name": "redis",
        "image": image,
        "command": [
            "redis-server",
            "/config/redis.conf",
            *(word for pair in options.items() for word in pair),
        ],
        **given(env=crawl.spec.store and [_ALLOCATOR]),
        "ports": [{"name": "redis", "containerPort": names.REDIS_PORT, "protocol": "TCP"}],
        "readinessProbe": {"tcpSocket": {"port": "redis"}, "periodSeconds": 2},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "config", "mountPath": "/config"}],
    }
    volumes = [
        {"name": "data", "persistentVolumeClaim": {"claimName": name}},
        {"name": "config", "secret": {"secretName": name}},
    ]
    # Only once it has been needed: it slows each start, and needs a shell in the image.
    repairs = own.has_repair or (own.fault and own.fault.reason == REDIS_LOG_TORN)
    first = given(initContainers=repairs and [redis_repair.container(image)])
    annotations = {ACCESS_ANNOTATION: observed.access.version}
    template = {
        "metadata": {"labels": labels(crawl, "redis"), "annotations": annotations},
        "spec": first | {"containers": [container], "volumes": volumes},
    }
    settings = layered(config.pod_defaults.all, config.pod_defaults.redis, crawl.spec.redis)
    spec = {
        "replicas": 0 if crawl.status.redis_asleep else 1,
        "serviceName": name,
        "podManagementPolicy": "Parallel",  # Otherwise a pod that cannot start blocks its own repair.
        "selector": {"matchLabels": selector(crawl, "redis")},
        "template": pod.template(template, pod.server_resources(memory, settings), _USER, config),
    }
    return _child(crawl, "apps/v1", "StatefulSet", spec=spec)


def _child(crawl: Crawl, api_version: str, kind: str, **body: object) -> Object:
    return child(crawl, api_version, kind, names.redis(crawl.metadata.name), "redis", **body)
