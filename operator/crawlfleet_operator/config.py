"""What the chart tells the operator, as JSON in one environment variable."""

import os
from typing import Literal

import msgspec
from msgspec import Struct, field

from .crawl import Object, PodSettings


class ChartPodSettings(PodSettings):
    service_account_name: str | None = None


class ChartWorkerSettings(ChartPodSettings):
    env: list[Object] = []
    env_from: list[Object] = []


class PodDefaults(Struct, frozen=True, forbid_unknown_fields=True):
    all: ChartPodSettings = field(default_factory=ChartPodSettings)
    workers: ChartWorkerSettings = field(default_factory=ChartWorkerSettings)
    redis: ChartPodSettings = field(default_factory=ChartPodSettings)
    store: ChartPodSettings = field(default_factory=ChartPodSettings)


class StoreConfig(Struct, rename="camel", frozen=True, forbid_unknown_fields=True):
    """Each namespace's own store, and then which other stores a Crawl may name."""

    image: str
    storage: str
    memory: str
    storage_class_name: str = ""
    allowed_hosts: tuple[str, ...] = ()
    identity_prefixes: tuple[str, ...] = ()


class Config(Struct, rename="camel", frozen=True, forbid_unknown_fields=True, kw_only=True):
    namespace: str  # The operator's own.
    image: str
    browser_image: str
    redis_image: str
    store: StoreConfig
    image_pull_policy: str = "IfNotPresent"
    watch_namespaces: tuple[str, ...] = ()  # None is all.
    allowed_redis_hosts: tuple[str, ...] = ()
    allowed_service_accounts: tuple[str, ...] = ()
    allow_link_local: bool = False
    pod_defaults: PodDefaults = field(default_factory=PodDefaults)
    fixed_user_ids: bool = True
    network_policies: Literal["strict", "mesh", "none"] = "strict"
    port: int = 8080
    lease: str = "crawlfleet"  # By which the replicas elect their leader.


def from_environment() -> Config:
    return msgspec.json.decode(os.environ["CRAWLFLEET_CONFIG"], type=Config)
