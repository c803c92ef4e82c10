"""Reaching a Redis, and judging whether a run is safe in it."""

import re
from typing import Any, NamedTuple

from redis import Redis, RedisCluster
from redis.backoff import NoBackoff
from redis.exceptions import RedisError, ResponseError
from redis.retry import Retry

from .errors import FrontierError, Unreachable, Unsuitable, translated

Client = Redis | RedisCluster

_OLDEST_VERSION = (7, 0)
_SENTINEL = (
    "Redis Sentinel is not supported. Give an address that always leads to the primary, "
    "such as a Service or a proxy that follows a failover"
)
# What the first exchange fails with, by the URL's scheme, when the two ends disagree about TLS.
_TLS_HINTS = {
    "redis": {"reset by peer": "If the server takes only TLS, begin the URL with rediss://"},
    "rediss": {
        "mismatch": "Use a host that the certificate names",
        "verify failed": "To trust a private authority, give its certificate as the URL's ssl_ca_data",
        "certificate required|reset by peer|EOF|Broken pipe": "If the server wants a client certificate, "
        "set its tls-auth-clients to no",
        "Timeout connecting|wrong version": "If the server has no TLS, begin the URL with redis://",
    },
}


class Memory(NamedTuple):
    """In bytes. Zero is no limit, or a user that may not run INFO."""

    used: int
    limit: int

    def has_room(self, size: float) -> bool:
        return not self.limit or self.used + size <= self.limit


def scheme_refusal(url: str) -> str | None:
    return _SENTINEL if "sentinel" in url.partition("://")[0] else None


def connect(url: str, *, timeout: float = 15, **options: Any) -> Client:
    """A client for one server or a Redis Cluster, whichever answers at `url`.

    It never repeats a command by itself: only the caller knows whether that is safe.
    """
    options = {
        "socket_timeout": timeout,
        "socket_connect_timeout": min(timeout, 5),
        "socket_keepalive": True,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
    } | options
    if refusal := scheme_refusal(url):
        raise Unsuitable(refusal)
    scheme = url.partition("://")[0]
    if url.startswith("unix:"):
        del options["socket_keepalive"]
    try:
        client = Redis.from_url(url, **options)
        client.connection_pool.make_connection()  # It opens nothing, but takes the URL's options.
    except (ValueError, TypeError, RedisError):  # Their messages can quote a part of the password.
        raise Unsuitable("the Redis URL must read redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB]") from None
    hello = _greet(client, scheme)
    with translated():
        _check(hello[b"version"].decode(), _memory_info(client).get("maxmemory_policy", ""))
    if hello[b"mode"] != b"cluster":
        return client
    client.close()
    if "connection_class" in options:  # Only in a Redis Cluster would rediss:// replace that class.
        url = url.replace(scheme, "redis", 1)
    try:
        with translated():
            return RedisCluster.from_url(url, **options)
    except Unreachable as error:
        raise Unreachable(
            f"{str(error).rstrip('.')}. It is a Redis Cluster, so each node must answer at the address "
            "that CLUSTER NODES gives for it"
        ) from error


def _greet(client: Redis, scheme: str) -> dict[bytes, Any]:
    try:
        with translated():
            reply = client.execute_command("HELLO")
    except FrontierError as error:
        if "unknown command 'SELECT'" in str(error):
            raise Unsuitable(_SENTINEL) from None
        for sign, hint in _TLS_HINTS.get(scheme, {}).items():
            if re.search(sign, str(error)):
                raise type(error)(f"{str(error).rstrip('.')}. {hint}") from error
        raise
    hello = dict(zip(reply[::2], reply[1::2], strict=True))
    if hello[b"mode"] == b"sentinel":
        client.close()
        raise Unsuitable(_SENTINEL)
    return hello


def _check(version: str, eviction: str) -> None:
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_VERSION:
        raise Unsuitable(f"Redis {version} is too old; use 7.2 or later, or Valkey")
    # The volatile policies evict only keys that expire: copies of robots.txt, which are fetched again.
    if eviction.startswith("allkeys"):
        raise Unsuitable(
            f"Redis may evict the crawl's keys: its maxmemory-policy is {eviction}. Set it to noeviction"
        )


def node_of(client: Client, key: str) -> Redis:
    """The one server that holds `key`."""
    if isinstance(client, Redis):
        return client
    node = client.get_node_from_key(key)
    assert node
    return client.get_redis_connection(node)


def memory(node: Redis) -> Memory:
    info = _memory_info(node)
    return Memory(info.get("used_memory", 0), info.get("maxmemory", 0))


def is_freeing(node: Redis) -> bool:
    """Whether deleted keys still take memory."""
    return bool(_memory_info(node).get("lazyfree_pending_objects"))


def _memory_info(node: Redis) -> dict[str, Any]:
    try:
        return node.info("memory")
    except ResponseError:  # INFO is in the ACL category @dangerous.
        return {}
