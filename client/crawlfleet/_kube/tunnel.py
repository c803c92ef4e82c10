"""Reaches a Crawl's Redis with the user's own rights: by port-forward, where it is in the cluster."""

import base64
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

from redis.connection import Connection, SSLConnection

from crawlfleet_frontier import server
from crawlfleet_frontier.errors import Unreachable
from crawlfleet_operator import names
from crawlfleet_operator.crawl import Object
from crawlfleet_operator.status import condition_of

from .._errors import Error, Forbidden, OutOfReach
from .addresses import PodPort, peer, pod_behind
from .api import Cluster


def secret_of(crawl: Object) -> tuple[str, str]:
    """The Secret that holds the URL of the Crawl's Redis, and its key."""
    if given := crawl["spec"].get("redis", {}).get("urlFrom"):
        return given["name"], given.get("key", "url")
    return names.redis(crawl["metadata"]["name"]), names.URL_KEY


def connect(cluster: Cluster, crawl: Object) -> server.Client:
    name, given = crawl["metadata"]["name"], crawl["spec"].get("redis", {}).get("urlFrom")
    secret, key = secret_of(crawl)
    if not (encoded := cluster.get("secrets", secret).get("data", {}).get(key)):
        raise Error(f'Secret "{secret}" has no key "{key}".')
    url = base64.b64decode(encoded).decode(errors="replace").strip()
    try:
        parts = urlsplit(url)
        address = parts.hostname or "", parts.port or names.REDIS_PORT
    except ValueError:  # Its message can quote a part of the password.
        raise Error(f'Secret "{secret}" holds no Redis URL under "{key}".') from None
    if not given:
        return _forwarded(
            cluster, url, lambda _, port: PodPort(cluster.namespace, names.redis_pod(name), port)
        )

    def find(host: str, port: int) -> PodPort | None:
        """Asked for each connection, since a failover moves a Service to another pod."""
        assert first
        is_given = (host, port) == address
        return pod_behind(cluster, host, port) if is_given else peer(cluster, first.namespace, host, port)

    first = pod_behind(cluster, *address)
    try:
        return _forwarded(cluster, url, find) if first else server.connect(url)
    except Unreachable as error:
        if not condition_of(crawl, "RedisReachable", "True"):
            raise
        raise OutOfReach(
            f"the operator reaches the Redis of {name} at {address[0]}, but this machine does not "
            f"({str(error).removeprefix('Redis cannot be reached: ').rstrip('.')}). "
            "Run the command in a pod of the cluster, or give the Crawl a store, "
            "from which ended runs are read."
        ) from None


def _forwarded(cluster: Cluster, url: str, find: Callable[[str, int], PodPort | None]) -> server.Client:
    """Where `find` gives no pod, the connection is a direct one."""

    class Tunnel(Connection):
        def _connect(self) -> socket.socket:
            try:
                place = find(self.host, self.port)
            except Forbidden:
                raise
            except Error as error:  # To the callers, this is an outage of Redis like any other.
                raise ConnectionError(str(error)) from None
            direct: Callable[[], socket.socket] = super()._connect
            connected = cluster.forward(*place) if place else direct()
            connected.settimeout(self.socket_timeout)
            return connected

    class SecureTunnel(SSLConnection, Tunnel):
        """The certificate is still checked against the server's host."""

    return server.connect(url, connection_class=SecureTunnel if urlsplit(url).scheme == "rediss" else Tunnel)
