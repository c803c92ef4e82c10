"""A store in an S3 bucket."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from .errors import Conflict, StoreError, Unavailable, Unsuitable
from .objects import Objects, Versioned

if TYPE_CHECKING:
    from obstore.store import ClientConfig

VARIABLE_PREFIX = "FLEET_STORE_"

_KEY = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_ENDPOINT = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_REGION = ("AWS_REGION", "AWS_DEFAULT_REGION")
_URL = re.compile(r"s3://(?P<bucket>[\w.-]+)(?P<prefix>(/[\w=+-][\w.=+-]*)*)/*", re.ASCII | re.IGNORECASE)
_STATUS, _CODE = re.compile(r"status code: (\d{3} [\w ]+)"), re.compile(r"<Code>(\w+)</Code>")
_PASSING = re.compile(r"5(?!01)|408|409|429|.*(Quota|Full|RequestTimeout)")
_ADVICE = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId": "the server does not know AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "AWS_SECRET_ACCESS_KEY is wrong",
    "AccessDenied": "the key may not read, write, list and delete there",
    "AuthorizationHeaderMalformed": "AWS_REGION is not the bucket's region",
    "NotImplemented": "the server lacks conditional writes",
}


class Bucket(Objects):
    """`variables` are AWS's, by their usual names. If they hold a key, the process's own play no part."""

    def __init__(
        self, url: str, variables: Mapping[str, str], timeout: float, proxy: str | None = None
    ) -> None:
        if not (parts := _URL.fullmatch(url)):
            raise Unsuitable("a store's URL must read s3://BUCKET/PREFIX, with letters, digits and . _ - = +")
        self.url = f"s3://{parts['bucket']}{parts['prefix']}"
        given = completed(variables, os.environ)
        region = given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION") or "us-east-1"
        endpoint = endpoint_in(given) or f"https://s3.{region}.amazonaws.com"
        self._server = _server_of(endpoint, region)
        config: Any = {"region": region, "aws_endpoint_url_s3": endpoint.rstrip("/")}
        route: ClientConfig = {"proxy_url": proxy} if proxy else {}
        self._options: ClientConfig = {
            "allow_http": True,
            "connect_timeout": timedelta(seconds=min(timeout, 5)),
            "read_timeout": timedelta(seconds=timeout),
            "timeout": timedelta(minutes=15),
            **route,
        }
        self._connect = partial(
            S3Store,
            parts["bucket"],
            prefix=parts["prefix"].strip("/") or None,
            config=config,
            credential_provider=_key_in(given),
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=min(timeout, 10))},
        )
        with self._translated():
            self._store = self._connect(client_options=self._options)

    @cached_property
    def _unpooled(self) -> S3Store:
        """For conditional writes. After refusing one, MinIO drops the connection without saying so."""
        options: ClientConfig = {**self._options, "pool_max_idle_per_host": "0"}
        return self._connect(client_options=options)

    def get(self, path: str) -> Versioned | None:
        with self._translated():
            try:
                found = self._store.get(path)
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None
            version = found.meta["e_tag"] or ""
            return Versioned(found.bytes().to_bytes(), version)

    def get_range(self, path: str, offset: int, length: int) -> bytes | None:
        try:
            with self._translated():
                return self._store.get_range(path, start=offset, length=length).to_bytes()
        except StoreError:  # Servers differ in how they refuse a range that starts past the end.
            found = self.get(path)
            return found.data[offset : offset + length] if found else None

    def put(self, path: str, data: bytes) -> None:
        with self._translated():
            self._store.put(path, data, use_multipart=False)

    def swap(self, path: str, data: bytes, version: str | None) -> str:
        with self._translated():
            try:
                written = self._unpooled.put(
                    path, data, mode="create" if version is None else {"e_tag": version}
                )
            except (AlreadyExistsError, PreconditionError):
                raise Conflict(f"{self.url}/{path} has changed") from None
        return written["e_tag"] or ""

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            raise self._explained(str(error)) from None

    def _explained(self, text: str) -> StoreError:
        """obstore's own message has timings, and quotes the reply, which may quote the key."""
        place = f"the store {self.url} at {self._server}"
        if "redirect" in text.partition("\n")[0]:
            return Unsuitable(f"{place} cannot be used: AWS_REGION is not the bucket's region")
        if "/latest/api/token" in text or "AssumeRoleWithWebIdentity" in text:
            return Unavailable(f"{place} has no key: AWS_ACCESS_KEY_ID is not set, and no role gave one")
        if "InvalidCertificate" in text:
            return Unsuitable(f"{place} has a certificate that is not trusted")
        if not (status := _STATUS.search(text)):
            return Unavailable(f"{place} cannot be reached")
        code = found[1] if (found := _CODE.search(text)) else ""
        answer = f"{status[1].strip()}, {code}".removesuffix(", ")
        if _PASSING.match(answer):
            return Unavailable(f"{place} is failing or full ({answer})")
        return Unsuitable(f"{place} cannot be used: {_ADVICE.get(code, 'it refused a request')} ({answer})")


def variables_in_environment(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The store's own AWS variables. Their prefix keeps them apart from those of a project's feeds."""
    own = (name for name in environment if name.startswith(VARIABLE_PREFIX))
    return {name.removeprefix(VARIABLE_PREFIX): environment[name] for name in own}


def completed(own: Mapping[str, str], *others: Mapping[str, str]) -> dict[str, str]:
    """The key, the server and the region, each from the first of these that has it.

    If `own` has a key, the others play no part: they may name the server of a project's feeds.
    """
    found: dict[str, str] = {}
    for source in (own,) if own.get(_KEY[0], "").strip() else (own, *others):
        for names, decisive in ((_KEY, _KEY[:1]), (_ENDPOINT, _ENDPOINT), (_REGION, _REGION)):
            if found.keys().isdisjoint(decisive):
                found = {name: text for name in names if (text := source.get(name, "").strip())} | found
    return found


def endpoint_in(variables: Mapping[str, str]) -> str | None:
    """None for AWS itself."""
    return next((variables[name] for name in _ENDPOINT if variables.get(name)), None)


def _server_of(endpoint: str, region: str) -> str:
    if not re.fullmatch(r"[\w-]+", region, re.ASCII):
        raise Unsuitable("AWS_REGION must be a region's name, such as eu-west-1")
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./-]*)?", endpoint, re.ASCII):
        raise Unsuitable("AWS_ENDPOINT_URL must read http[s]://HOST[:PORT]")
    return urlsplit(endpoint).netloc


def _key_in(variables: Mapping[str, str]) -> Any:
    """Given as a provider, a key is not mixed with a session token of the process's."""
    if not (key := variables.get("AWS_ACCESS_KEY_ID")):
        return None
    if not (secret := variables.get("AWS_SECRET_ACCESS_KEY")):
        raise Unsuitable("the store has AWS_ACCESS_KEY_ID, but no AWS_SECRET_ACCESS_KEY")
    token = variables.get("AWS_SESSION_TOKEN")
    if not re.fullmatch(r"[!-~]+", key + (token or "")):
        raise Unsuitable("AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN holds a space or a character beyond ASCII")
    return lambda: {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": None}
