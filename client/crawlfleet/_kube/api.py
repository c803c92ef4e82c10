"""The Kubernetes API, as plain JSON and with errors that a user can act on."""

import json
import os
import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from crawlfleet_operator.crawl import GROUP, PLURAL, VERSION, Object
from crawlfleet_operator.kube import kubeconfig
from crawlfleet_operator.project import PROJECT_PLURAL

from .._errors import Error, Forbidden, NotFound, Unavailable

try:
    from kubernetes import config
    from kubernetes.client import ApiClient, ApiException, Configuration
    from kubernetes.stream import ws_client
    from urllib3.exceptions import HTTPError
    from urllib3.util import create_urllib3_context
except ModuleNotFoundError:
    raise Error(
        "this command needs the Kubernetes client: pip install 'crawlfleet[kubernetes]'. "
        "For a fleet without Kubernetes, give --redis-url or --store."
    ) from None

_FIELD_MANAGER = "crawlfleet-client"
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_CONNECT_SECONDS, _READ_SECONDS = 5, 30
_REVIEWS, _REVIEW_SECONDS = "selfsubjectaccessreviews", 30
_OUR_PLURALS = (PLURAL, PROJECT_PLURAL)
_RBAC_REFUSAL = re.compile(r'cannot (\w+) resource "([\w/]+)" in API group ".*" in the namespace "(.+?)"')
# What only `edit` may read, and why a command wants it.
_GUARDED = {
    "secrets": "A Secret has the key to the Redis or store that holds a run's items, stats and past logs.",
    "pods/portforward": "That is the way to the crawl's Redis or store.",
}


class Cluster:
    """One namespace. A `path` is a resource's plural, and then perhaps a name and a subresource."""

    def __init__(self, namespace: str | None, context: str | None) -> None:
        self._configuration = Configuration()
        usual = _log_in(self._configuration, context)
        self._configuration.retries = 0
        self._reviews: dict[tuple[str, str, str], tuple[float, bool]] = {}
        self.namespace, self._client = namespace or usual, ApiClient(self._configuration)
        self._client.user_agent = _FIELD_MANAGER  # The API server names the manager of a write after it.
        if self._configuration.verify_ssl and self._configuration.ssl_ca_cert:
            # From Python 3.13 on, a certificate needs key identifiers, which those of older EKS and GKE
            # clusters lack. kubectl takes them. The chain, the dates and the name are still checked.
            tls = create_urllib3_context()
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
            self._client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = tls

    def get(self, *path: str, **query: str) -> Object:
        return self._exchange("GET", path, query)

    def patch(self, *path: str, body: Object) -> Object:
        return self._exchange("PATCH", path, {}, body, "application/merge-patch+json")

    def create(self, plural: str, body: Object) -> Object:
        """A field that the schema lacks is refused, where the API server would drop it in silence."""
        return self._exchange("POST", (plural,), {"fieldValidation": "Strict"}, body)

    def apply(self, plural: str, body: Object, manager: str = "crawlfleet-deploy") -> Object:
        """The default is release 0.1.0's, whose fields a later `deploy SPIDER` must be able to remove."""
        query = {"fieldManager": manager, "force": "true"}
        path = plural, body["metadata"]["name"]
        return self._exchange("PATCH", path, query, body, "application/apply-patch+yaml")

    def delete(self, *path: str) -> None:
        self._exchange("DELETE", path, {})

    def refusal(self, verb: str, plural: str, name: str = "") -> str | None:
        """Why the caller's role forbids that, if it does. An answer is kept for half a minute."""
        expires_at, is_allowed = self._reviews.get(key := (verb, plural, name), (0, False))
        if time.monotonic() >= expires_at:
            group = GROUP if plural in _OUR_PLURALS else ""
            wish = {
                "namespace": self.namespace,
                "verb": verb,
                "group": group,
                "resource": plural,
                "name": name,
            }
            try:
                review = self._exchange("POST", (_REVIEWS,), {}, {"spec": {"resourceAttributes": wish}})
            except Forbidden:  # Then only a try can tell.
                return None
            is_allowed = review["status"]["allowed"]
            self._reviews[key] = time.monotonic() + _REVIEW_SECONDS, is_allowed
        return None if is_allowed else str(_missing_permission(verb, plural, self.namespace))

    def lines(self, *path: str, **query: str) -> Iterator[bytes]:
        with self._reaching():
            response = self._send("GET", path, query, read_seconds=None)
            rest = b""
            while piece := response.read1(1 << 16):
                *whole, rest = (rest + piece).split(b"\n")
                yield from whole
            if rest:
                yield rest

    def forward(self, namespace: str, pod: str, port: int) -> socket.socket:
        """A connection to a pod's port, through the API server."""
        _, url, headers, *_ = self._request("GET", ("pods", pod, "portforward"), {"ports": port}, namespace)
        try:
            tunnel = ws_client.portforward_call(self._configuration, "GET", url, headers=headers)
        except ApiException as error:
            if "403" in (reason := str(error.reason).partition(" -+-+- ")[0]):
                raise _missing_permission("use", "pods/portforward", namespace) from None
            raise ConnectionError(f"no port-forward to pod {pod}: {reason}") from None
        with closing(tunnel.socket(port)) as wrapped:
            plain: socket.socket = wrapped.dup()
        return plain

    def elsewhere(self, namespace: str, *path: str, **query: str) -> Object:
        """As `get`, in another namespace."""
        return self._exchange("GET", path, query, namespace=namespace)

    def _exchange(self, *arguments: Any, **options: Any) -> Object:
        with self._reaching():
            answer: Object = json.loads(self._send(*arguments, **options).data)
        return answer

    def _send(
        self,
        method: str,
        path: tuple[str, ...],
        query: Object,
        body: Object | None = None,
        content_type: str = "application/json",
        *,
        namespace: str | None = None,
        read_seconds: float | None = _READ_SECONDS,
    ) -> Any:
        _, url, headers, *_ = self._request(method, path, query, namespace or self.namespace)
        headers |= {"Content-Type": content_type}
        timeout = _CONNECT_SECONDS, read_seconds
        response = self._client.call_api(method, url, headers, body, _request_timeout=timeout).response
        if response.status >= 300:
            raise _refusal(response.status, response.data, path)
        return response

    def _request(self, method: str, path: tuple[str, ...], query: Object, namespace: str) -> Any:
        root = f"/apis/{GROUP}/{VERSION}" if path[0] in _OUR_PLURALS else "/api/v1"
        if path[0] == _REVIEWS:
            root = "/apis/authorization.k8s.io/v1"
        else:
            path = "namespaces", namespace, *path
        parts = {f"p{index}": part for index, part in enumerate(path)}
        template = root + "".join(f"/{{{key}}}" for key in parts)
        return self._client.param_serialize(
            method, template, parts, list(query.items()), auth_settings=["BearerToken"]
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (HTTPError, ApiException, ValueError) as error:
            cause = str(getattr(error, "reason", None) or error).strip().rpartition(": ")[2]
            raise Unavailable(
                f"the cluster at {self._configuration.host} cannot be reached: {cause}"
            ) from None


def _log_in(configuration: Configuration, context: str | None) -> str:
    """Finds the cluster as kubectl does, and returns the namespace that it would use."""
    files = kubeconfig.search_path()
    try:
        merged = kubeconfig.merged()
        if not (context := context or merged["current-context"]):
            return _log_in_as_pod(configuration, files)
        loader = config.kube_config.KubeConfigLoader(merged, context)
        loader.load_and_set(configuration)
    except Error:
        raise
    except Exception as error:  # The client lets through whatever a malformed file causes.
        raise Error(f"{files} gives no cluster: {str(error).splitlines()[0]}") from None
    return str(loader.current_context["context"].get("namespace") or "default")


def _log_in_as_pod(configuration: Configuration, files: str) -> str:
    if "KUBERNETES_SERVICE_HOST" not in os.environ:
        has_file = any(Path(file).is_file() for file in files.split(os.pathsep))
        lack, step = (
            ("has no current-context", "Give --context") if has_file else ("does not exist", "Set KUBECONFIG")
        )
        raise Error(
            f"no cluster is configured: {files} {lack}. "
            f"{step}, or give --store or --redis-url for a crawl without Kubernetes."
        )
    config.load_incluster_config(configuration)
    return os.environ.get("POD_NAMESPACE") or _OWN_NAMESPACE.read_text().strip()


def _refusal(status: int, body: bytes, path: tuple[str, ...]) -> Error:
    try:
        answer = json.loads(body)
        message, is_about_object = answer["message"], bool((answer.get("details") or {}).get("name"))
    except (ValueError, KeyError, TypeError):
        message, is_about_object = f"status {status}", False
    if status == 404 and path[0] in _OUR_PLURALS and not is_about_object:
        return Error(f"this cluster has no {path[0]}.{GROUP}. Install the crawlfleet chart first.")
    if status == 403 and (lack := _RBAC_REFUSAL.search(message)):  # A quota or a policy also gives 403.
        return _missing_permission(*lack.groups())
    if status == 401:
        return Error("the cluster does not accept your credentials. Log in again.")
    if status == 429 or status >= 500:
        return Unavailable(f"the cluster cannot answer now: {message}")
    return {403: Forbidden, 404: NotFound}.get(status, Error)(message)


def _missing_permission(verb: str, resource: str, namespace: str) -> Forbidden:
    role = "view" if verb in ("get", "list") and resource not in _GUARDED else "edit"
    # An install for some namespaces cannot extend the built-in roles.
    chart = f", or else the chart's role NAMESPACE-RELEASE-{role}" if resource in _OUR_PLURALS else ""
    sentences = (
        f'you are forbidden to {verb} {resource} in namespace "{namespace}".',
        _GUARDED.get(resource),
        f"The role `{role}` allows it{chart}.",
    )
    return Forbidden(" ".join(filter(None, sentences)))
