"""Whether the operator has its CRDs and its rights. One that is unready still does what it can."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from ..config import Config
from ..crawl import GROUP, KIND, PLURAL, VERSION, Object
from ..kube.api import Api, ApiError, NoSuchKind, Refused
from ..project import PROJECT_PLURAL

logger = logging.getLogger(__name__)

Rights = dict[tuple[str, str], str]  # The verbs for each API group and resource.

_OWNING = "get list watch create patch delete"
IN_SERVED_NAMESPACES: Rights = {
    (GROUP, PLURAL): "get list watch delete",
    (GROUP, PROJECT_PLURAL): "get list watch",
    (GROUP, f"{PLURAL}/status"): "patch",
    (GROUP, f"{PROJECT_PLURAL}/status"): "patch",
    ("apps", "deployments"): _OWNING,
    ("apps", "statefulsets"): _OWNING,
    ("networking.k8s.io", "networkpolicies"): _OWNING,
    ("", "configmaps"): _OWNING,
    ("", "persistentvolumeclaims"): _OWNING,
    ("", "services"): _OWNING,
    ("", "secrets"): "get create patch delete",
    ("", "pods"): "list watch patch delete",
    ("", "events"): "list create",
}
IN_OWN_NAMESPACE: Rights = {
    ("", "secrets"): "get list create patch delete",
    ("coordination.k8s.io", "leases"): "get create update",
}
_APPLY = "Run `kubectl apply --server-side --force-conflicts -f crds/`."
_READY_SECONDS, _UNREADY_SECONDS = 30, 2


class Readiness:
    def __init__(self, api_in: Callable[[str | None], Api], config: Config) -> None:
        self.faults = ["The operator has not looked at the cluster yet."]
        self.has_crawls = asyncio.Event()  # Set once their CRD has been seen.
        self._api_in, self._config = api_in, config

    async def run(self) -> None:
        while True:
            before = self.faults
            await self.check()
            if self.faults and self.faults != before:
                logger.error("Not ready. %s", " ".join(self.faults))
            elif before and not self.faults:
                logger.info("Ready")
            await asyncio.sleep(_UNREADY_SECONDS if self.faults else _READY_SECONDS)

    async def check(self) -> None:
        try:
            faults = [
                await self._crd_fault(),
                await self._rights_fault(self._config.namespace, IN_OWN_NAMESPACE),
            ]
            for namespace in self._config.watch_namespaces or [None]:
                faults.append(await self._rights_fault(namespace, IN_SERVED_NAMESPACES))
        except ApiError as error:
            faults = [f"The API server gives no answer: {error}"]
        self.faults = list(filter(None, faults))

    async def _crd_fault(self) -> str | None:
        if await self._lacks(PLURAL):
            return f"The cluster lacks the CRD {PLURAL}.{GROUP}. {_APPLY}"
        self.has_crawls.set()
        # Under the CRD of release 0.1.0 no Crawl can name a project, and `helm upgrade --wait` must end
        # before the new CRDs are applied.
        if await self._lacks(PROJECT_PLURAL) and "project" in await self._spec_fields():
            return f"The cluster lacks the CRD {PROJECT_PLURAL}.{GROUP}. {_APPLY}"
        return None

    async def _lacks(self, plural: str) -> bool:
        for namespace in self._config.watch_namespaces or [None]:
            with suppress(Refused):  # The review of the rights tells of that.
                try:
                    await self._api_in(namespace).find(plural, metadata_only=True, limit="1")
                except NoSuchKind:
                    return True
                break
        return False

    async def _spec_fields(self) -> Object:
        schemas = await self._api_in(None).schemas()
        crawl = schemas.get(".".join([*reversed(GROUP.split(".")), VERSION, KIND]))
        return crawl["properties"]["spec"]["properties"] if crawl else {}

    async def _rights_fault(self, namespace: str | None, rights: Rights) -> str | None:
        api = self._api_in(None)
        # One request lists what RBAC grants. Other authorizers answer only for one right at a time.
        listed = await api.review("selfsubjectrulesreviews", {"namespace": namespace or "default"})
        rules, lacking = listed["resourceRules"] or [], []
        for (group, resource), verbs in rights.items():
            refused = [
                verb
                for verb in verbs.split()
                if not any(_grants(rule, group, resource, verb) for rule in rules)
                and not (listed["incomplete"] and await _may(api, namespace, group, resource, verb))
            ]
            if refused:
                lacking.append(f"{', '.join(refused)} {resource}")
        place = f'namespace "{namespace}"' if namespace else "all namespaces"
        advice = "The chart's roles grant that: install them again."
        if namespace and namespace != self._config.namespace:
            advice += " If the namespace has been deleted, take it out of the chart's watchNamespaces."
        return f"In {place}, the operator may not {'; '.join(lacking)}. {advice}" if lacking else None


def _grants(rule: Object, group: str, resource: str, verb: str) -> bool:
    wanted = {"apiGroups": group, "resources": resource, "verbs": verb}
    return not rule.get("resourceNames") and all(
        {"*", one} & set(rule.get(key, ())) for key, one in wanted.items()
    )


async def _may(api: Api, namespace: str | None, group: str, resource: str, verb: str) -> bool:
    kind, _, part = resource.partition("/")
    asked = {
        "namespace": namespace or "",
        "group": group,
        "resource": kind,
        "subresource": part,
        "verb": verb,
    }
    return bool((await api.review("selfsubjectaccessreviews", {"resourceAttributes": asked}))["allowed"])
