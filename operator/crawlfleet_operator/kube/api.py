"""The Kubernetes API as plain JSON."""

import json
from typing import Any

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from ..crawl import GROUP, PLURAL, VERSION, Object
from ..project import PROJECT_PLURAL
from . import kubeconfig

_TIMEOUT_SECONDS = 15
_ROOTS = {
    PLURAL: f"/apis/{GROUP}/{VERSION}",
    PROJECT_PLURAL: f"/apis/{GROUP}/{VERSION}",
    "deployments": "/apis/apps/v1",
    "statefulsets": "/apis/apps/v1",
    "networkpolicies": "/apis/networking.k8s.io/v1",
    "leases": "/apis/coordination.k8s.io/v1",
    "selfsubjectaccessreviews": "/apis/authorization.k8s.io/v1",
    "selfsubjectrulesreviews": "/apis/authorization.k8s.io/v1",
    GROUP: "/openapi/v3/apis",
}
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# These refusals come with status 500: of a malformed value, of an unknown or mistyped field, and by an
# admission webhook that is down.
UNCONVERTED = "failed to convert new object"
_REFUSALS = (UNCONVERTED, "failed to create typed patch object", "failed calling webhook")


class ApiError(Exception):
    """The API server gave no answer, or one that may change by itself."""


class NoSuchKind(ApiError):
    """Its CRD is not installed."""


class Conflict(ApiError):
    """The object exists already, or has changed since it was read."""


class Refused(ApiError):
    """Validation, admission, a quota or RBAC said no."""


class Api:
    """One namespace or, with None, all. An object that does not exist reads as None."""

    def __init__(self, client: ApiClient, namespace: str | None) -> None:
        self._client, self._namespace = client, namespace

    async def get(self, plural: str, name: str) -> Object | None:
        return await self._call("GET", plural, name)

    async def find(self, plural: str, *, metadata_only: bool = False, **query: str) -> list[Object]:
        headers = {"Accept": _METADATA_ONLY} if metadata_only else {}
        found = await self._call("GET", plural, query=query, headers=headers)
        if found is None:
            raise NoSuchKind(f"the cluster has no {plural}")
        return found["items"] or []

    async def create(self, plural: str, body: Object) -> None:
        await self._call("POST", plural, body=body)

    async def update(self, plural: str, body: Object) -> None:
        """Only if the object is still at the version that `body` has."""
        if not await self._call("PUT", plural, body["metadata"]["name"], body):
            raise Conflict(f"{body['metadata']['name']} has been deleted")

    async def review(self, plural: str, spec: Object) -> Object:
        """Asks about our own rights. The API server stores nothing."""
        answer: Object = (await self._call("POST", plural, body={"spec": spec}) or {})["status"]
        return answer

    async def schemas(self) -> Object:
        """Those of our own kinds, as the installed CRDs give them."""
        found = await self._call("GET", GROUP, VERSION)
        return found["components"]["schemas"] if found else {}

    async def apply(self, plural: str, body: Object) -> Object | None:
        query = {"fieldManager": "crawlfleet", "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return await self._call("PATCH", plural, body["metadata"]["name"], body, query, headers)

    async def replace_status(self, plural: str, name: str, version: str, status: Object) -> Object | None:
        """Only if the object is still at `version`."""
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]
        headers = {"Content-Type": "application/json-patch+json"}
        return await self._call("PATCH", plural, f"{name}/status", patch, headers=headers)

    async def annotate(self, plural: str, name: str, annotations: dict[str, str | None]) -> None:
        headers = {"Content-Type": "application/merge-patch+json"}
        await self._call("PATCH", plural, name, {"metadata": {"annotations": annotations}}, headers=headers)

    async def delete(self, plural: str, name: str, **preconditions: str) -> None:
        await self._call("DELETE", plural, name, {"preconditions": preconditions})

    async def _call(
        self,
        method: str,
        plural: str,
        name: str = "",
        body: Any = None,
        query: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Object | None:
        place = f"/namespaces/{self._namespace}" if self._namespace else ""
        path = f"{_ROOTS.get(plural, '/api/v1')}{place}/{plural}/{name}".rstrip("/")
        _, url, signed, *_ = await self._client.param_serialize(
            method, path, None, list((query or {}).items()), headers, auth_settings=["BearerToken"]
        )
        try:
            response = await self._client.call_api(method, url, signed, body, None, _TIMEOUT_SECONDS)
            content = await response.read()
            answer: Object = {} if response.status == 404 else json.loads(content)  # A 404 may be plain text.
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ApiError(f"{method} {path}: {type(error).__name__} {error}") from error
        if response.status == 404:
            return None
        if response.status >= 300:
            kind = {409: Conflict, 400: Refused, 403: Refused, 413: Refused, 422: Refused}
            message = answer.get("message", str(response.reason))
            is_refusal = any(words in message for words in _REFUSALS)
            raise (Refused if is_refusal else kind.get(response.status, ApiError))(message)
        return answer


async def log_in() -> Configuration:
    """With the pod's service account, or else a kubeconfig."""
    configuration = Configuration(connection_pool_maxsize=32)
    try:
        config.load_incluster_config(configuration)
    except config.ConfigException:
        await config.load_kube_config_from_dict(kubeconfig.merged(), client_configuration=configuration)
    return configuration
