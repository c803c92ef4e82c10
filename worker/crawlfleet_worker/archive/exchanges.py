"""Scrapy's requests and responses as the archive's exchanges, and back."""

import re
from functools import lru_cache
from hashlib import blake2b
from ipaddress import ip_address
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers as ScrapyHeaders
from scrapy.http import Response, TextResponse
from scrapy.responsetypes import responsetypes
from scrapy.utils.request import fingerprint

from crawlfleet_store.archive.exchange import DownloadError, Exchange, Headers

from ..runtime.errors import publishable
from ..serialization.redaction import Redaction, redactor_of
from ..serialization.secret_names import Kind

# They differ between two runs of one spider.
_VARYING_HEADER = re.compile(rb"user-agent|referer|cookie|accept-encoding|if-.*|proxy-.*", re.IGNORECASE)


class Key(NamedTuple):
    """What an archive finds a request by. No secret has a part in it."""

    fingerprint: str
    variant: str
    tries: int


class Exchanges:
    def __init__(self, crawler: Crawler) -> None:
        self.redactor = redactor_of(crawler)
        self._is_telling = lru_cache(256)(self._tells_requests_apart)

    def key_of(self, request: Request) -> Key:
        return self._begin(request)[0]

    def exchange_of(
        self, request: Request, result: Response | Exception, *, is_made: bool = False
    ) -> tuple[Key, Exchange]:
        """As `unmasked_exchange`, without the secrets."""
        key, masked, redaction = self._begin(request)
        exchange = _with_result(masked, request, result, is_made)
        if exchange.error:
            message = publishable(redaction.text(exchange.error.message))
            exchange.error = DownloadError(exchange.error.kind, message)
            return key, exchange
        exchange.headers, exchange.body = redaction.response(request.method, exchange.headers, exchange.body)
        exchange.response_url = exchange.response_url and redaction.text(exchange.response_url)
        return key, exchange

    def _begin(self, request: Request) -> tuple[Key, Exchange, Redaction]:
        redaction, sent = self.redactor.begin(), _pairs(request.headers)
        url, headers, body = redaction.request(request.url, sent, request.body)
        is_same = url == request.url and body == request.body
        masked = request if is_same else Request(url, method=request.method, body=body)
        telling = sorted(redaction.in_values([pair for pair in sent if self._is_telling(pair[0])]))
        variant = blake2b(repr((telling, request.meta.get("cookiejar"))).encode(), digest_size=4).hexdigest()
        if body:
            headers = [pair for pair in headers if pair[0] != b"Content-Length"]
            headers.append((b"Content-Length", b"%d" % len(body)))
        key = Key(fingerprint(masked).hex(), variant, int(request.meta.get("retry_times") or 0))
        exchange = Exchange(url=url, method=request.method, request_headers=headers, request_body=body)
        return key, exchange, redaction

    def _tells_requests_apart(self, header: bytes) -> bool:
        is_secret = self.redactor.names.kind_of(header) not in (Kind.NONE, Kind.PUBLIC)
        return not (is_secret or _VARYING_HEADER.fullmatch(header))


def unmasked_exchange(request: Request, result: Response | Exception, *, is_made: bool = False) -> Exchange:
    """`is_made` says that a middleware made the response, which may then be in any encoding."""
    sent = Exchange(
        url=request.url,
        method=request.method,
        request_headers=_pairs(request.headers),
        request_body=request.body,
    )
    return _with_result(sent, request, result, is_made)


def _with_result(
    exchange: Exchange, request: Request, result: Response | Exception, is_made: bool
) -> Exchange:
    if not isinstance(result, Response):
        kind = f"{type(result).__module__}.{type(result).__qualname__}"
        exchange.error = DownloadError(kind, str(result).encode(errors="replace").decode())
        return exchange
    exchange.status, exchange.headers, exchange.body = result.status, _pairs(result.headers), result.body
    exchange.protocol, exchange.flags = result.protocol, list(result.flags)
    exchange.ip_address = str(result.ip_address) if result.ip_address else None
    if result.url not in (request.url, request.url.partition("#")[0]):
        exchange.response_url = result.url
    if isinstance(result, TextResponse) and (is_made or "playwright" in result.flags):
        is_compressed = b"Content-Encoding" in result.headers
        exchange.encoding = None if is_compressed else result.encoding
    return exchange


def response_of(exchange: Exchange, request: Request) -> Response:
    """As the download handler gave it. The exchange must be no error."""
    assert exchange.status is not None
    headers, url = ScrapyHeaders(exchange.headers), exchange.response_url or request.url.partition("#")[0]
    cls = responsetypes.from_args(headers=headers, url=url, body=exchange.body)
    if exchange.encoding and not issubclass(cls, TextResponse):
        cls = TextResponse
    response = cls(
        url,
        status=exchange.status,
        headers=headers,
        body=exchange.body,
        flags=list(exchange.flags),
        protocol=exchange.protocol,
        ip_address=ip_address(exchange.ip_address) if exchange.ip_address else None,
    )
    return response.replace(encoding=exchange.encoding) if exchange.encoding else response


def answer_of(response: Response) -> Exchange:
    """A response with no body, and with nothing redacted, so it is not for the archive."""
    address = str(response.ip_address) if response.ip_address else None
    return Exchange(
        url=response.url, headers=_pairs(response.headers), protocol=response.protocol, ip_address=address
    )


def _pairs(headers: ScrapyHeaders) -> Headers:
    return [(name, value) for name, values in headers.items() for value in values]
