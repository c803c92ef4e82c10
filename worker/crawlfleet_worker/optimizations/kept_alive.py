"""Sends a plain GET over a kept-alive connection of Twisted's pool, and reads a plain response from it.

It writes the bytes that Twisted would write. As soon as anything is out of the ordinary, such as an odd
header, a size limit, a time-out or a lost connection, it replays the exchange to Scrapy's own client, which
carries on. So every error is raised, and every limit is applied, by the stock code.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from ipaddress import ip_address
from time import monotonic
from typing import Any

from scrapy import Request, signals
from scrapy.core.downloader.handlers import http11 as scrapys_client
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from twisted.internet.defer import Deferred
from twisted.internet.ssl import Certificate
from twisted.protocols.tls import TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from twisted.web import client, http, http_headers

from ..interface import FleetContext
from .patching import is_untouched
from .signals import is_heard
from .versions import is_checked

_http11: Any = scrapys_client  # Its private names differ between versions.

_LONGEST_HEAD = 8192
_MOST_KEPT = 2**20  # Bytes that are kept for a replay. A larger response gains nothing here.
_PLAIN_URL = re.compile(r"((https?)://([a-z0-9.-]+)(?::(\d{1,5}))?)(/(?!/)[!$-:<->@-~]*(?:\?[!$-~]+)?)", re.A)
# With these statuses a response has a body, and Twisted's parser reads each of these lines as it stands.
_PLAIN_HEAD = re.compile(
    rb"HTTP/1\.1 (?!204|304)([2-5]\d\d)(?: [^\r\n]*+)?\r\n((?:[\w-]++:[^\r\n]*+\r\n)*+)\r\n"
)
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_FOR_THE_CONNECTION = frozenset(
    b"Content-Length Connection Keep-Alive Te Trailers Transfer-Encoding Upgrade Proxy-Connection".split()
)


def install(crawler: Crawler, fleet: FleetContext) -> None:
    if is_checked("scrapy") and is_checked("twisted"):
        _stand_in_for_agent()


@cache
def _stand_in_for_agent() -> None:
    names = ("_ScrapyAgent", "_BindAddressAgent", "_ResponseReader", "_LenientHTTP11ClientProtocol")
    stock = (getattr(_http11, name) for name in (*names, "_LenientHTTPClientParser", "TxHeaders"))
    if is_untouched(*stock, Headers, vars(client)["Request"], client.HTTPConnectionPool):
        _http11._ScrapyAgent.download_request = quick_download(_http11._ScrapyAgent.download_request)


def quick_download(real: Any) -> Any:
    def download_request(agent: Any, request: Request) -> Deferred[Response]:
        if _is_plain(agent, request) and (url := _PLAIN_URL.fullmatch(request.url)):
            key, host = _destination(*url.group(2, 3, 4))
            idle = agent._pool._connections.get(key)
            if idle and _is_ready(idle[0]) and (message := _message(request, url[5], host)):
                return _Exchange(real, agent, request, key, message).result
        return real(agent, request)  # type: ignore[no-any-return]

    return download_request


def _is_plain(agent: Any, request: Request) -> bool:
    meta, crawler = request.meta, agent._crawler
    return (
        request.method == "GET"
        and not (request.body or meta.get("proxy") or meta.get("bindaddress"))
        and not (agent._bindAddress or agent._tls_verbose_logging)
        and type(agent) is _http11._ScrapyAgent
        and type(agent._pool) is client.HTTPConnectionPool
        and not (is_heard(crawler, signals.headers_received) or is_heard(crawler, signals.bytes_received))
    )


def _is_ready(connection: Any) -> bool:
    return type(connection) is _http11._LenientHTTP11ClientProtocol and connection._state == "QUIESCENT"


@lru_cache(1024)
def _destination(scheme: str, host: str, port: str | None) -> tuple[tuple[Any, ...], bytes]:
    """The pool's key, and the `Host` header."""
    usual = 443 if scheme == "https" else 80
    number = usual if port is None else int(port)
    header = host if number == usual else f"{host}:{number}"
    return (scheme.encode(), host.encode(), number, None), f"Host: {header}\r\n".encode()


def _message(request: Request, path: str, host: bytes) -> bytes | None:
    headers, spell = request.headers, _encoder().encode
    if type(headers) is not Headers or dict.__contains__(headers, b"Host"):
        return None
    try:
        lines = [b"%b: %b\r\n" % (spell(name), one) for name, values in dict.items(headers) for one in values]
    except (TypeError, ValueError):
        return None
    block = b"".join(lines)
    if not len(lines) == block.count(b"\n") == block.count(b"\r"):  # Twisted replaces a value's line breaks.
        return None
    return b"GET %b HTTP/1.1\r\n%b%b\r\n" % (path.encode(), block, host)


def _encoder() -> Any:
    return http_headers._nameEncoder


class _Peer:
    """What stays the same for a connection."""

    def __init__(self, transport: Any) -> None:
        is_tls = isinstance(transport, TLSMemoryBIOProtocol)
        self.certificate = Certificate(transport.getPeerCertificate()) if is_tls else None
        self.address = ip_address(transport.getPeer().host)
        self._tls: Any = transport if is_tls else None
        self._tcp: Any = transport.transport if is_tls else transport

    def send(self, message: bytes) -> None:
        """At once, where Twisted would first ask the event loop whether the socket has room."""
        if self._tls is None:
            self._send_raw(message)
            return
        self._tcp.write = self._send_raw
        try:
            TLSMemoryBIOProtocol.write(self._tls, message)
        finally:
            del self._tcp.write

    def _send_raw(self, data: bytes) -> None:
        tcp = self._tcp
        if tcp.connected and not (tcp.dataBuffer or tcp._tempDataLen or tcp.disconnecting):
            with suppress(OSError):  # Twisted meets it again.
                data = data[tcp.socket.send(data) :]
        if data:
            type(tcp).write(tcp, data)


class _Exchange:
    """While it lasts, it gets the connection's events in the place of Twisted's protocol."""

    def __init__(self, real: Any, agent: Any, request: Request, key: tuple[Any, ...], message: bytes) -> None:
        self._real, self._agent, self._request, self._key = real, agent, request, key
        pool, meta = agent._pool, request.meta
        self._timeout = meta.get("download_timeout") or agent._connectTimeout
        self._timer = pool._reactor.callLater(self._timeout, self._replay)
        self._connection = connection = pool._connections[key].pop(0)
        pool._timeouts.pop(connection).cancel()
        self._received: list[bytes] = []
        self._size, self._began = 0, monotonic()
        self._read: Callable[[bytes], bytes | None] = self._read_head
        self._replayed: Deferred[Response] | None = None
        self._latency: float | None = None
        self.result = Deferred[Response](self._cancel)
        connection.dataReceived, connection.connectionLost = self._data_received, self._connection_lost
        if not hasattr(connection, "peer"):
            connection.peer = _Peer(connection.transport)
        connection.peer.send(message)

    def _data_received(self, data: bytes) -> None:
        self._received.append(data)
        self._size += len(data)
        try:
            body = self._read(data)
            response = None if body is None else self._response(body)
        except Exception:
            self._replay()
            return
        if response is not None:
            self._request.meta["download_latency"] = self._latency
            self._let_go()
            self._connection._quiescentCallback(self._connection)
            self.result.callback(response)

    # Each reader returns the body once it is whole, and raises if the response is not plain.

    def _read_head(self, _: bytes) -> bytes | None:
        data = b"".join(self._received)
        if not (head := _PLAIN_HEAD.match(data, 0, _LONGEST_HEAD)):
            _expect(len(data) < _LONGEST_HEAD and b"HTTP/1.1 ".startswith(data[:9]))
            _expect(not _END_OF_HEAD.search(data) and b"\n" in data)
            return None
        meta, agent = self._request.meta, self._agent
        self._latency = monotonic() - self._began
        limits = meta.get("download_maxsize", agent._maxsize), meta.get("download_warnsize", agent._warnsize)
        self._most = min(limits[0] or _MOST_KEPT, limits[1] or _MOST_KEPT, _MOST_KEPT)
        self._status, self._body_start = int(head[1]), head.end()
        self._headers, control = _parse_headers(head[2])
        _expect(b"close" not in control.get(b"Connection", ()))
        if (coding := control.get(b"Transfer-Encoding")) is None:
            (length,) = control[b"Content-Length"]
            _expect(length.isdigit() and int(length) <= self._most)
            self._length, self._read = int(length), self._read_counted
            self._headers = {b"Content-Length": [b"%d" % self._length], **self._headers}
        else:
            _expect(coding == [b"chunked"])
            self._chunks: list[bytes] = []
            self._after_body: list[bytes] = []
            self._decoder = http._ChunkedTransferDecoder(self._chunks.append, self._after_body.append)
            self._read = self._read_chunked
        return self._read(data[self._body_start :])

    def _read_counted(self, _: bytes) -> bytes | None:
        if (missing := self._body_start + self._length - self._size) > 0:
            return None
        _expect(not missing)
        return b"".join(self._received)[self._body_start :]

    def _read_chunked(self, data: bytes) -> bytes | None:
        _expect(self._size <= self._most)
        self._decoder.dataReceived(data)
        _expect(not any(self._after_body))
        return b"".join(self._chunks) if self._after_body else None

    def _response(self, body: bytes) -> Response:
        headers, peer = Headers(), self._connection.peer
        dict.update(headers, self._headers)
        response: Response = _http11.make_response(
            self._request.url, self._status, headers, body, None, peer.certificate, peer.address, "HTTP/1.1"
        )
        return response

    def _let_go(self) -> None:
        del self._connection.dataReceived, self._connection.connectionLost, self._read
        if self._timer.active():
            self._timer.cancel()

    # Out of the ordinary

    def _connection_lost(self, reason: Failure) -> None:
        self._replay()
        self._connection.connectionLost(reason)

    def _cancel(self, _: object) -> None:
        (self._replayed or self._replay()).cancel()

    def _replay(self) -> Deferred[Response]:
        """Scrapy finds the connection in the pool, sends the request to nobody, and gets what came."""
        self._let_go()
        connection, pool, elapsed = self._connection, self._agent._pool, monotonic() - self._began
        pool._connections.setdefault(self._key, []).insert(0, connection)
        pool._timeouts[connection] = pool._reactor.callLater(pool.cachedConnectionTimeout, bool)
        connection.transport.writeSequence = lambda _: None
        try:
            self._replayed = replayed = self._real(self._agent, self._request)
        finally:
            del connection.transport.writeSequence
        self._agent._timeout_cl.reset(max(0, self._timeout - elapsed))
        meta, before = self._request.meta, self._request.meta.get("download_latency")

        def correct_latency(outcome: Any) -> Any:
            if meta.get("download_latency") is not before:
                meta["download_latency"] = self._latency or meta["download_latency"] + elapsed
            return outcome

        replayed.addBoth(correct_latency).addCallbacks(self.result.callback, self.result.errback)
        received, self._received = self._received, []
        for data in received:
            connection.dataReceived(data)
        return replayed  # type: ignore[no-any-return]


def _parse_headers(block: bytes) -> tuple[dict[bytes, list[bytes]], dict[bytes, list[bytes]]]:
    """Those that the spider sees, and those that concern the connection alone."""
    headers: dict[bytes, list[bytes]] = {}
    control: dict[bytes, list[bytes]] = {}
    for line in block.splitlines():
        name, _, value = line.partition(b":")
        name = name.title()
        (control if name in _FOR_THE_CONNECTION else headers).setdefault(name, []).append(value.strip())
    return headers, control


def _expect(is_plain: object) -> None:
    if not is_plain:
        raise ValueError("not a plain response")
