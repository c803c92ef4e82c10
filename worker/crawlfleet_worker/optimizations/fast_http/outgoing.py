"""A request as libcurl's options, so that it goes out as Scrapy's own client would send it."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import urldefrag, urlparse, urlunparse

import pycurl
from scrapy import Request
from scrapy.utils.url import add_http_if_no_scheme
from twisted.web.http_headers import Headers as TwistedHeaders

Options = dict[int, Any]

_AUTHORITY = re.compile(
    r"((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[0-9a-fA-F:.]+\])(?::([1-9]\d{0,4}))?", re.ASCII
)
_URL = re.compile(r"[!-~]+")
_METHOD = re.compile(r"(?!CONNECT$)[A-Z_-]+")
_PORTS = {"http": 80, "https": 443}
# libcurl would act on these, where Scrapy only sends them.
_FRAMING = (b"Content-Length", b"Transfer-Encoding", b"Expect", b"Upgrade")
# A name with no value keeps libcurl from adding that header. It would also move `Host` to the top.
_NONE_ADDED = (b"Host:", b"Accept:", b"Content-Type:", b"Expect:", b"Proxy-Connection:")


class LeftToScrapy(Exception):
    """Says why libcurl would not treat this request, or its server, as Scrapy's client does."""


@dataclass(slots=True)
class Outgoing:
    url: str  # Without its fragment.
    host: str  # Of the proxy if there is one, and otherwise of the site.
    port: int
    origin: str  # The site's scheme, host and port.
    options: Options


def prepare(request: Request) -> Outgoing:
    url = urldefrag(request.url).url if "#" in request.url else request.url
    parts = urlparse(url)  # `urlparse_cached` is stale once a middleware has called `request._set_url`.
    if parts.scheme not in _PORTS or not _URL.fullmatch(url):
        raise LeftToScrapy("its URL is unusual")
    name, port = _split(parts.netloc, _PORTS[parts.scheme])
    authority = name if port == _PORTS[parts.scheme] else f"{name}:{port}"
    target = urlunparse(("", "", parts.path, parts.params, parts.query, "")) or "/"
    if not target.startswith("/"):
        raise LeftToScrapy("its URL has a query and no path")
    origin = f"{parts.scheme}://{authority}"
    options = _method(request) | {pycurl.URL: origin, pycurl.REQUEST_TARGET: target}

    is_tunnelled = False
    if proxy := request.meta.get("proxy"):
        name, port = _proxy(proxy)
        options[pycurl.PROXY] = f"http://{name}:{port}"
        if is_tunnelled := parts.scheme == "https":
            options |= _tunnel(request.headers.get(b"Proxy-Authorization"))
        else:
            options[pycurl.REQUEST_TARGET] = url
    options[pycurl.HTTPHEADER] = _header_lines(request, authority, is_tunnelled)
    return Outgoing(url, name.strip("[]"), port, origin, options)


def _split(authority: str, default_port: int) -> tuple[str, int]:
    if (match := _AUTHORITY.fullmatch(authority)) and (port := int(match[2] or default_port)) < 2**16:
        return match[1], port
    raise LeftToScrapy("its host or port is unusual")


def _method(request: Request) -> Options:
    method, body = request.method, request.body
    if not _METHOD.fullmatch(method) or (method == "HEAD" and body):
        raise LeftToScrapy("its method is unusual")
    if body:
        return {pycurl.POSTFIELDS: body, pycurl.CUSTOMREQUEST: method}
    return {pycurl.NOBODY: True} if method == "HEAD" else {pycurl.CUSTOMREQUEST: method}


def _proxy(url: str) -> tuple[str, int]:
    parts = urlparse(add_http_if_no_scheme(url))
    if parts.scheme != "http":
        raise LeftToScrapy("its proxy's scheme is not http")
    return _split(parts.netloc.rpartition("@")[2], _PORTS["http"])


def _tunnel(credentials: bytes | None) -> Options:
    lines = [b"Proxy-Connection:"]
    if not credentials:
        return {pycurl.PROXYHEADER: lines}
    # libcurl sends the header in place of this name, and shares a tunnel only under the same name.
    # That matters, because many proxies choose their outgoing address by the credentials.
    return {
        pycurl.PROXYHEADER: [*lines, _line(b"Proxy-Authorization", credentials)],
        pycurl.PROXYUSERNAME: sha256(credentials).hexdigest(),
    }


def _header_lines(request: Request, authority: str, is_tunnelled: bool) -> list[bytes]:
    # Twisted has its own spelling of names, and turns a value's line breaks into spaces.
    headers = dict(TwistedHeaders(request.headers).getAllRawHeaders())
    if is_tunnelled:
        headers.pop(b"Proxy-Authorization", None)
    if len(headers.setdefault(b"Host", [authority.encode()])) != 1 or not headers.keys().isdisjoint(_FRAMING):
        raise LeftToScrapy("it has a header that changes how it is sent")
    lines = list(_NONE_ADDED)
    if request.body or request.method in ("POST", "PUT"):
        lines.append(b"Content-Length: %d" % len(request.body))
    return lines + [_line(name, value) for name, values in headers.items() for value in values]


def _line(name: bytes, value: bytes) -> bytes:
    if not value.strip() or 0 in value or 10 in value or 13 in value:  # NUL, LF and CR.
        raise LeftToScrapy("it has a header that is blank or holds a control character")
    return name + b": " + value
