"""One download by libcurl, which ends in the response or the exception that Scrapy's client would give."""

import os
from errno import ECONNREFUSED
from functools import lru_cache
from ipaddress import ip_address
from time import monotonic

import pycurl
from scrapy import Request
from scrapy.exceptions import DownloadConnectionRefusedError, DownloadFailedError, ResponseDataLossError
from scrapy.http import Response
from twisted.internet.error import ConnectBindError, getConnectError

from ...compat import http11
from .connections import Certificate, Pool
from .incoming import Incoming
from .outgoing import LeftToScrapy, Outgoing

_REPEATABLE = ("GET", "HEAD", "OPTIONS", "DELETE", "TRACE")  # Twisted's choice.
_CONNECTION_LOST = (pycurl.E_GOT_NOTHING, pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR, pycurl.E_PARTIAL_FILE)
_MALFORMED = pycurl.E_FTP_WEIRD_SERVER_REPLY  # Also for HTTP, where a trailer can cause it after the body.
_LEFT_SECONDS = 60  # Or such a site would be asked twice for every page.
_address = lru_cache(1024)(ip_address)


class Transfer:
    def __init__(self, pool: Pool, request: Request, outgoing: Outgoing, incoming: Incoming) -> None:
        self._pool, self._outgoing, self._incoming = pool, outgoing, incoming
        self._is_repeatable = request.method in _REPEATABLE and not request.body
        self._peer: str | None = None  # Known once the request is about to be sent.
        self._route = outgoing.origin, outgoing.host, outgoing.port
        if pool.left_until.get(self._route, 0) > monotonic():
            raise LeftToScrapy("libcurl has just failed to read an answer of its site")
        self._curl = pool.handle(outgoing.options)
        self._certificate = pool.certificates.get(self._route)
        if outgoing.origin.startswith("https") and not self._certificate:
            self._curl.setopt(pycurl.FRESH_CONNECT, True)

    async def run(self, addresses: list[str], *, fails_on_dataloss: bool) -> Response:
        """Raises `TimeoutError` for the caller to word, and `LeftToScrapy` if Scrapy's client should try."""
        incoming = self._incoming
        self._connect_to(addresses)
        code, message, errno = await self._perform()
        if incoming.error:
            raise incoming.error
        if incoming.stop:
            return self._response()
        if code == pycurl.E_OPERATION_TIMEDOUT:
            raise TimeoutError
        if code == pycurl.E_COULDNT_CONNECT and not incoming.proxys_answer:
            cause = getConnectError((errno, os.strerror(errno)))
            raise DownloadConnectionRefusedError(str(cause)) if errno == ECONNREFUSED else cause
        if incoming.headers is None or code == _MALFORMED:
            raise self._failure(code, message)
        if incoming.ends_with_connection:
            return self._response("partial")
        if code and fails_on_dataloss:
            raise ResponseDataLossError(message)
        return self._response("dataloss") if code else self._response()

    async def _perform(self) -> tuple[int, str, int]:
        """Returns libcurl's code and message, and the system's error number."""
        curl = self._curl
        curl.setopt(pycurl.SOCKOPTFUNCTION, self._before_connecting)
        curl.setopt(pycurl.PREREQFUNCTION, self._before_sending)
        curl.setopt(pycurl.HEADERFUNCTION, self._incoming.on_header)
        curl.setopt(pycurl.WRITEFUNCTION, self._incoming.on_body)
        try:
            await self._pool.multi.perform(curl)
        except pycurl.error as error:
            return int(error.args[0]), str(error.args[-1]), curl.getinfo(pycurl.OS_ERRNO)
        else:
            return pycurl.E_OK, "", 0
        finally:
            if self._peer and (chain := curl.getinfo_raw(pycurl.INFO_CERTINFO)):
                self._certificate = Certificate(dict(chain[0])[b"Cert"])
                self._pool.certificates[self._route] = self._certificate
            curl.close()

    def _connect_to(self, addresses: list[str]) -> None:
        """They go into a DNS cache of this download's own, since libcurl would keep them for ever."""
        if addresses != [self._outgoing.host]:
            cache = pycurl.CurlShare()
            cache.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_DNS)
            self._curl.setopt(pycurl.SHARE, cache)
            self._curl.setopt(pycurl.RESOLVE, [f"*:{self._outgoing.port}:{','.join(addresses)}"])

    def _before_connecting(self, *_: object) -> int:
        self._incoming.is_sent = False
        return pycurl.SOCKOPT_OK

    def _before_sending(self, peer: str, *_: object) -> int:
        # libcurl sends any request again if a kept connection closes with no answer, even an order.
        if self._peer and not self._is_repeatable:
            self._incoming.error = DownloadFailedError("The connection closed before the server answered")
            return pycurl.PREREQFUNC_ABORT
        self._peer = peer
        self._incoming.is_sent = True
        return pycurl.PREREQFUNC_OK

    def _failure(self, code: int, message: str) -> Exception:
        """For a download that got no response."""
        _, status, reason = [*self._incoming.proxys_answer.split(None, 2), b"", b"", b""][:3]
        if status.isdigit() and not status.startswith(b"2"):
            proxy, answer = self._outgoing, {"status": int(status), "reason": reason.strip()}
            return http11.TunnelError(
                f"Could not open CONNECT tunnel with proxy {proxy.host}:{proxy.port} [{answer!r}]"
            )
        if code == pycurl.E_INTERFACE_FAILED:
            return ConnectBindError(string=message)
        # libcurl is stricter than Scrapy about old TLS and malformed headers, and some servers botch HTTP/2.
        if code and code not in _CONNECTION_LOST:
            if self._peer:
                self._pool.left_until[self._route] = monotonic() + _LEFT_SECONDS
            if self._is_repeatable or not self._peer:
                return LeftToScrapy(f"libcurl said: {message}")
        return DownloadFailedError(message or "The connection closed in the middle of the headers")

    def _response(self, *flags: str) -> Response:
        incoming = self._incoming
        assert incoming.headers is not None and self._peer
        return http11.make_response(
            url=self._outgoing.url,
            status=incoming.status,
            headers=incoming.headers,
            body=incoming.body.getvalue(),
            flags=list(flags),
            certificate=self._certificate,
            ip_address=_address(self._peer),
            protocol=incoming.protocol,
            stop_download=incoming.stop,
        )
