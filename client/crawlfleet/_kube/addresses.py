"""Finds the pod that an address in the cluster leads to, since a port-forward goes to a pod."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from crawlfleet_operator.crawl import Object
from crawlfleet_operator.status import condition_of

from .._errors import Error, Forbidden, NotFound
from .api import Cluster

_SERVICE = re.compile(r"(?P<name>[^.]+)(\.(?P<namespace>[^.]+)(?P<certain>\.svc(\..*)?)?)?")
_POD_OF_SERVICE = re.compile(r"(?P<name>[^.]+)\.[^.]+\.(?P<namespace>[^.]+)\.svc(\..*)?")


class PodPort(NamedTuple):
    namespace: str
    pod: str
    port: int


def pod_behind(cluster: Cluster, host: str, port: int) -> PodPort | None:
    """None unless `host` names a Service with a selector, or one pod of a Service."""
    if named := _POD_OF_SERVICE.fullmatch(host):
        return PodPort(named["namespace"], named["name"], port)
    if _is_ip(host) or not (named := _SERVICE.fullmatch(host)):
        return None
    namespace, service = named["namespace"] or cluster.namespace, None
    # A name such as redis.internal may just as well be outside.
    with suppress(*(() if named["certain"] else (NotFound, Forbidden))):
        service = cluster.elsewhere(namespace, "services", named["name"])["spec"]
    if not service or not service.get("selector"):
        return None
    target = next((one["targetPort"] for one in service.get("ports", []) if one["port"] == port), port)
    selector = ",".join(f"{label}={value}" for label, value in service["selector"].items())
    pods = cluster.elsewhere(namespace, "pods", labelSelector=selector, fieldSelector="status.phase=Running")
    if not (pod := max(pods["items"], key=_is_ready, default=None)):
        raise Error(f'Service "{named["name"]}" in namespace "{namespace}" has no running pod.')
    ports = [one for container in pod["spec"]["containers"] for one in container.get("ports", [])]
    number = next((one["containerPort"] for one in ports if one.get("name") == target), target)
    return PodPort(namespace, pod["metadata"]["name"], number)


def peer(cluster: Cluster, namespace: str, host: str, port: int) -> PodPort | None:
    """A pod of `namespace`, as a Redis Cluster names its nodes: by IP address, or by host name."""
    field = f"status.podIP={host}" if _is_ip(host) else f"metadata.name={host.partition('.')[0]}"
    for pod in cluster.elsewhere(namespace, "pods", fieldSelector=f"{field},status.phase=Running")["items"]:
        return PodPort(namespace, pod["metadata"]["name"], port)
    return pod_behind(cluster, host, port)


def _is_ready(pod: Object) -> bool:
    return bool(condition_of(pod, "Ready", "True")) and "deletionTimestamp" not in pod["metadata"]


def _is_ip(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False
