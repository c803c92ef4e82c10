"""Looks after each namespace's own store, for all the Crawls that use it."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import monotonic

from .. import names
from ..actions import refusals
from ..actions.apply import PLURALS, apply_child
from ..children import store
from ..config import Config
from ..crawl import Object
from ..kube.api import Api, Refused
from ..kube.cache import LabelledCache
from ..observation import access, pods
from ..status import STORE_STARTING, Trouble

# The one trouble that needs nobody's help.
STARTING = Trouble(STORE_STARTING, f'The namespace\'s store, pod "{names.STORE_POD}", is starting.')
# No watch covers the store, so these bound how late a change is seen.
_READY_SECONDS, _STARTING_SECONDS, _TROUBLED_SECONDS = 15, 1, 4
_SELECTOR = ",".join(f"{label}={value}" for label, value in store.LABELS.items())


@dataclass(frozen=True)
class NamespaceStore:
    """The variables stay while the pod is down. They are empty only while there is no Secret of ours."""

    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    version: str = ""  # Changes with the password, and tells nothing of it.
    trouble: Trouble | None = None  # None once the pod is ready, with this password and its bucket.


class NamespaceStores:
    def __init__(self, api_in: Callable[[str], Api], config: Config) -> None:
        self._api_in, self._config = api_in, config
        self._looks: dict[str, asyncio.Task[NamespaceStore]] = {}
        self._stale_at: dict[str, float] = {}

    async def ensure(self, namespace: str) -> NamespaceStore:
        """Makes or repairs the store, without waiting for its pod. It may raise `ApiError`.

        Callers share one look at the namespace and its answer, so more Crawls cost no more requests.
        """
        for stale in [one for one, time in self._stale_at.items() if time <= monotonic()]:
            del self._looks[stale], self._stale_at[stale]
        if namespace not in self._looks:
            self._looks[namespace] = asyncio.create_task(self._look(namespace))
        return await asyncio.shield(self._looks[namespace])

    async def variables_if_any(self, namespace: str) -> Mapping[str, str] | None:
        """Makes no store where there is none, as in a namespace that has been deleted."""
        secret = await self._api_in(namespace).get("secrets", names.STORE)
        if not secret or not _is_ours(secret):
            return None
        return store.variables(namespace, access.password_in(secret, store.PASSWORD_KEY))

    async def _look(self, namespace: str) -> NamespaceStore:
        seconds = _STARTING_SECONDS
        try:
            found = await _reconcile(self._api_in(namespace), namespace, self._config)
            if found.trouble != STARTING:
                seconds = _TROUBLED_SECONDS if found.trouble else _READY_SECONDS
            return found
        finally:
            self._stale_at[namespace] = monotonic() + seconds


async def _reconcile(api: Api, namespace: str, config: Config) -> NamespaceStore:
    cache = LabelledCache(api, _SELECTOR)
    secret = await cache.named("secrets", names.STORE)
    ours = secret if secret and _is_ours(secret) else None
    password = access.password_in(ours, store.PASSWORD_KEY)
    version = access.version_of(namespace, password)
    wanted = store.objects(namespace, password, version, config)

    trouble = await _obstacle(cache, wanted) or await _apply(api, cache, wanted)
    if config.network_policies == "none":
        for policy in await cache.labelled("networkpolicies"):
            await api.delete("networkpolicies", policy["metadata"]["name"], uid=policy["metadata"]["uid"])
    kept = await cache.named("secrets", names.STORE)
    if not kept or not _is_ours(kept) or access.password_in(kept, store.PASSWORD_KEY) != password:
        return NamespaceStore(trouble=trouble or STARTING)
    trouble = trouble or await _pod_trouble(cache, version)
    return NamespaceStore(store.variables(namespace, password), version, trouble)


async def _obstacle(cache: LabelledCache, wanted: list[Object]) -> Trouble | None:
    for kind in (one["kind"] for one in wanted):
        live = await cache.named(PLURALS[kind], names.STORE)
        if live and not _is_ours(live):
            message = f'{kind} "{names.STORE}" exists and lacks the labels {_SELECTOR}.'
            return Trouble("NameTaken", f"{message} Remove it, or give the Crawl a store.url.")
        if live and kind == "PersistentVolumeClaim" and "deletionTimestamp" in live["metadata"]:
            message = f'The claim "{names.STORE}" is being deleted, with every dataset on it.'
            advice = f'Copy what you need, and then delete StatefulSet "{names.STORE}".'
            return Trouble("StoreBeingDeleted", f"{message} {advice}")
    return None


async def _apply(api: Api, cache: LabelledCache, wanted: list[Object]) -> Trouble | None:
    for one in wanted:
        live = await cache.named(PLURALS[one["kind"]], names.STORE)
        if live and one["kind"] == "PersistentVolumeClaim":
            continue  # Once made it is the user's, who may have grown it or be restoring it from a backup.
        try:
            await apply_child(api, cache, one, live)
        except Refused as error:
            cause = refusals.explained(one, error)
            return Trouble(f"{one['kind']}Refused", f"The namespace's store: {cause}")
    return None


async def _pod_trouble(cache: LabelledCache, version: str) -> Trouble | None:
    current = await pods.current(cache)
    for pod in filter(pods.is_ready, current):
        is_new = pod["metadata"].get("annotations", {}).get(store.ACCESS_ANNOTATION) == version
        return None if is_new else STARTING
    found = await pods.of_stateful_set(cache, names.STORE, current, datetime.now(UTC))
    return Trouble(found.reason, f"The namespace's store: {found.message}") if found else STARTING


def _is_ours(live: Object) -> bool:
    return bool(store.LABELS.items() <= live["metadata"].get("labels", {}).items())
