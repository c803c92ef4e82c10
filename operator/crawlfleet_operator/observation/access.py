"""Finds a Crawl's Redis and store: its own, or the user's where the chart allows that."""

import hmac
import re
import secrets
from base64 import b64decode
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl, urlsplit

from crawlfleet_frontier.server import scheme_refusal

from .. import names
from ..children import redis
from ..config import Config
from ..crawl import Object, SecretKey, StorePlace
from ..observed import Access, StoreAccess
from ..policy.store_access import permitted
from ..resource import Crawl
from ..status import Trouble

# The client has more, and some would have the operator open its own files.
_TLS_OPTIONS = {
    "ssl_ca_data": r"[ -~\t\r\n]+",
    "ssl_cert_reqs": "none|optional|required",
    "ssl_check_hostname": ".+",
}
_OPTIONS = {"redis": {"db": r"\d+"}, "rediss": {"db": r"\d+"} | _TLS_OPTIONS}
# The client decodes a % in a host, and would then reach another than the one that was checked.
_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f:.]*:[0-9a-f:.]*", re.ASCII)


def own(crawl: Crawl, secret: Object | None) -> Access:
    password = password_in(secret, names.PASSWORD_KEY)
    return Access(redis.url(crawl, password), password, version_of(crawl.metadata.uid, password))


def password_in(secret: Object | None, key: str) -> str:
    """Keeps the password that the Secret has, or makes one."""
    password = _text(secret, key)
    return password if re.fullmatch(r"[0-9A-Za-z]{16,256}", password) else secrets.token_hex(24)


def external(crawl: Crawl, source: SecretKey, secret: Object | None, config: Config) -> Access:
    if secret is None or not (url := _text(secret, source.key)):
        lacks = f'has no key "{source.key}"' if secret else "does not exist"
        return Access(trouble=Trouble("SecretNotFound", f'redis.urlFrom: Secret "{source.name}" {lacks}.'))
    if refusal := scheme_refusal(url):
        return Access(trouble=Trouble("InvalidRedisUrl", f'Secret "{source.name}": {refusal}.'))
    if not (host := _host(url)):
        message = (
            f'Secret "{source.name}" must hold redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB], '
            f"with no options but db and, for rediss, {', '.join(_TLS_OPTIONS)}."
        )
        return Access(trouble=Trouble("InvalidRedisUrl", message))
    # A Service's short name means another Service in the operator's namespace.
    full = f"{host}.{crawl.metadata.namespace}.svc" if re.fullmatch(r"[a-z][a-z0-9-]*", host) else host
    if not any(fnmatchcase(name, allowed) for name in (host, full) for allowed in config.allowed_redis_hosts):
        message = f'The host in Secret "{source.name}" is not in the chart\'s redis.allowedHosts.'
        return Access(trouble=Trouble("RedisHostNotAllowed", message))
    parts = urlsplit(url)
    login, at, place = parts.netloc.rpartition("@")
    qualified = parts._replace(netloc=login + at + place.lower().replace(host, full, 1))
    return Access(qualified.geturl(), version=version_of(secret["metadata"]["uid"], url))


def bucket(namespace: str, place: StorePlace, secret: Object | None, config: Config) -> StoreAccess:
    if place.secret_name and secret is None:
        message = f'store.secretName: Secret "{place.secret_name}" does not exist.'
        return StoreAccess(place, trouble=Trouble("SecretNotFound", message))
    texts = {key: _text(secret, key) for key in (secret or {}).get("data", {})}
    found = permitted(namespace, url := place.url or "", texts, config.store)
    if isinstance(found, Trouble):
        return StoreAccess(place, trouble=found)
    version = version_of(secret["metadata"]["uid"], str(sorted(found.items()))) if secret else ""
    return StoreAccess(place, url, found, version)


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme in _OPTIONS and parts.port != 0 and _HOST.fullmatch(parts.hostname or "")
    except ValueError:
        return None
    patterns = _OPTIONS.get(parts.scheme, {})
    fits = all(
        name in patterns and re.fullmatch(patterns[name], text) for name, text in parse_qsl(parts.query)
    )
    return parts.hostname if is_plain and fits else None


def _text(secret: Object | None, key: str) -> str:
    return b64decode((secret or {}).get("data", {}).get(key, "")).decode(errors="replace").strip()


def version_of(salt: str, secret_text: str) -> str:
    return hmac.digest(salt.encode(), secret_text.encode(), "sha256").hex()[:10]
