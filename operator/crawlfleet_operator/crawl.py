"""The Crawl resource. `crds/` holds its schema, with a description of each field."""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field

GROUP, VERSION, PLURAL, KIND = "crawlfleet.dev", "v1", "crawls", "Crawl"

Count = Annotated[int, Meta(ge=0)]
Object = dict[str, Any]


class _Part(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    pass


class Spider(_Part):
    name: str
    image: str | None = None
    config_map: str | None = None
    args: dict[str, str] = {}


class PodSettings(_Part):
    """Kubernetes's own fields. The API server checks what is in them when the operator applies the pods."""

    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    resources: Object | None = None
    node_selector: dict[str, str] = {}
    tolerations: list[Object] | None = None
    affinity: Object | None = None
    topology_spread_constraints: list[Object] | None = None
    priority_class_name: str | None = None
    runtime_class_name: str | None = None
    scheduler_name: str | None = None
    termination_grace_period_seconds: Count | None = None
    image_pull_policy: str | None = None
    image_pull_secrets: list[Object] = []
    pod_security_context: Object = {}
    security_context: Object = {}
    host_users: bool | None = None
    host_aliases: list[Object] | None = None
    dns_policy: str | None = None
    dns_config: Object | None = None
    volumes: list[Object] = []
    volume_mounts: list[Object] = []


class Workers(PodSettings):
    min: Count = 0
    max: Annotated[int, Meta(ge=1)] = 10
    requests_per_worker: Annotated[int, Meta(ge=1)] = 100
    env: list[Object] = []
    env_from: list[Object] = []
    service_account_name: str | None = None


class SecretKey(_Part):
    name: str
    key: str = "url"


class Redis(PodSettings):
    memory: str = "512Mi"
    storage: str | None = None
    storage_class_name: str | None = None
    url_from: SecretKey | None = None


class StorePlace(NamedTuple):
    url: str | None
    secret_name: str | None


class Store(_Part):
    url: str | None = None  # None is the namespace's own store.
    secret_name: str | None = None
    keep_runs: Annotated[int, Meta(ge=1, le=100000)] = 30
    retain: bool = False

    @property
    def place(self) -> StorePlace:
        return StorePlace(self.url, self.secret_name)


class Commands(_Part):
    """What `rerun` and `pause` ask of a Crawl whose manifest has a claim on `run` or `suspend`."""

    reruns: Count = 0
    paused: bool = False


def with_commands(spec: Object) -> Object:
    """A spec as the API server returns it, with what `commands` asks for in `run` and `suspend`."""
    asked = spec.get("commands") or {}
    return spec | {
        "run": spec.get("run", 0) + asked.get("reruns", 0),
        "suspend": spec.get("suspend", False) or asked.get("paused", False),
        "commands": None,
    }


class Spec(_Part):
    project: str | None = None
    priority: int = 0
    start_urls: list[str] = []
    rules: Object | None = None  # The worker reads these.
    spider: Spider | None = None
    settings: Object = {}
    workers: Workers = field(default_factory=Workers)
    redis: Redis = field(default_factory=Redis)
    store: Store | None = None
    suspend: bool = False
    continuous: bool = False
    schedule: str | None = None
    time_zone: str | None = None
    run: Count = 0
    commands: Commands | None = None
    active_deadline_seconds: Annotated[int, Meta(ge=1, le=315360000)] | None = None
    ttl_seconds_after_finished: Count | None = None
