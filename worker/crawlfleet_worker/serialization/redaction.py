"""Takes the crawl's credentials out of an exchange.

A request and the pages that led to it are masked alike. So the request that a spider makes from an archived
page, with any password, is masked to the same as the one that was sent.
"""

import html
import json
import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote_to_bytes

import msgspec
from scrapy.crawler import Crawler

from crawlfleet_store.archive import bodies
from crawlfleet_store.archive.exchange import Headers, header

from ..runtime.errors import FatalError
from .secret_names import Kind, SecretNames

MASK = b"REDACTED"

_MOST_ISSUED, _SHORTEST_FIELD, _SHORTEST_COOKIE = 16, 4, 12
_NAME = rb"(?P<name>[\w.%\[\]$:+-]{1,100})"
_PAIR = re.compile(rb"(?:^|[?&;#])" + _NAME + rb"=(?P<value>[^&#\s\"<>]+)")
_PATH_PAIR = re.compile(rb";" + _NAME + rb"=(?P<value>[^&#?;/\s\"<>]+)")
_JSON = re.compile(rb'"' + _NAME + rb'"\s*:\s*"(?P<value>(?:[^"\\]|\\.)++)"')
_IN_BODY = (
    _PAIR,
    _JSON,
    re.compile(rb'"' + _NAME + rb'"\s*:\s*(?P<value>\d+)'),
    re.compile(rb'\b(?P<name>\w{1,100})(?:\\")?\s*:\s*\\"(?P<value>[^"]+)\\"'),  # GraphQL, or JSON in JSON.
    re.compile(rb"<" + _NAME + rb"(?: [^<>]*+)?>(?P<value>[^<]++)</"),
    # Before Python 3.11.5, a possessive repeat of this group would keep the line end of its failed last try.
    re.compile(rb'; name="' + _NAME + rb'"(?:\r\n[^\r\n]++)*\r\n\r\n(?P<value>[^\r\n]++)\r\n--'),
)
_USERINFO = re.compile(rb"(?<=://)([^/?#\s]*)@")
_COOKIE = re.compile(rb"(?:^|;)\s*+(?:(?P<name>[^=;]*+)=)?(?P<value>[^;]*)")
_SET_COOKIE = re.compile(rb"(?m)^\s*(?:(?P<name>[^=;\r\n]*+)=)?(?P<value>[^;\r\n]*)")
# A key may be in a header of any name, so only these keep their values.
_PLAIN_HEADER = re.compile(
    rb"accept.*|user-agent|content-(type|encoding)|referer|origin|host|range|if-.*|cache-control|pragma"
    rb"|connection|x-requested-with|sec-(fetch|ch)-.*|upgrade-insecure-requests|dnt",
    re.IGNORECASE,
)
_LINK_HEADERS = {b"location", b"content-location", b"link", b"refresh"}
_CREDENTIALS = (Kind.PASSWORD, Kind.KEY, Kind.LOGIN)
_MEDIA = (b"image/", b"video/", b"audio/")


class Redactor:
    """Knows the secrets of a whole crawl. `on_issued` hears of each token that a site gives out."""

    def __init__(self, names: SecretNames, configured: Iterable[bytes]) -> None:
        self.names, self._configured, self._issued = names, frozenset(configured), list[bytes]()
        self.on_issued: Callable[[bytes], None] = lambda token: None

    def learn(self, value: bytes) -> None:
        self._issued = [*(one for one in self._issued if one != value), value][-_MOST_ISSUED:]

    def begin(self) -> "Redaction":
        return Redaction(self, {*self._configured, *self._issued})


class Redaction:
    """Of one exchange. It gathers secrets as it goes, so call `request` first."""

    def __init__(self, redactor: Redactor, secrets: set[bytes]) -> None:
        self._redactor, self._kind_of, self._secrets = redactor, redactor.names.kind_of, secrets
        self._known, self._is_login = frozenset(secrets), False

    def request(self, url: str, headers: Headers, body: bytes) -> tuple[str, Headers, bytes]:
        headers = [(name, self._request_header(name, value)) for name, value in headers]
        masked = body
        for pattern in _IN_BODY if body else ():
            masked = self._fields(pattern, masked)
        link = self._link(url.encode())
        return self.anywhere(link).decode(), self.in_values(headers), self.anywhere(masked)

    def response(self, method: str, headers: Headers, body: bytes) -> tuple[Headers, bytes]:
        """The body is the same object, unless it held a secret. Then it is no longer compressed."""
        headers = [(name, self._response_header(name, value)) for name, value in headers]
        mime = header(headers, b"content-type").lower()
        may_issue = method != "GET" and (self._is_login or b"json" in mime)
        is_searched = (may_issue or any(map(_spellings, self._secrets))) and not mime.startswith(_MEDIA)
        if is_searched:
            plain = bodies.decoded(headers, body) or body
            masked = self.anywhere(_substituted(_JSON, plain, self._is_issued) if may_issue else plain)
            if masked != plain:
                outdated = (b"content-encoding", b"content-length")
                headers = [pair for pair in headers if pair[0].lower() not in outdated]
                headers, body = [*headers, (b"Content-Length", b"%d" % len(masked))], masked
        return self.in_values(headers), body

    def text(self, text: str) -> str:
        """For a URL, or a message that may quote one."""
        return self.anywhere(self._link(text.encode(errors="replace"))).decode(errors="replace")

    def anywhere(self, data: bytes) -> bytes:
        for secret in sorted(self._secrets, key=len, reverse=True) if self._secrets else ():
            for spelling in _spellings(secret):
                data = data.replace(spelling, MASK)
        return data

    def in_values(self, headers: Headers) -> Headers:
        """`anywhere` for each value. Few headers hold a secret, so it first searches them all at once."""
        values = b"\n".join([value for _, value in headers])
        if self.anywhere(values) == values:
            return headers
        return [(name, self.anywhere(value)) for name, value in headers]

    def _link(self, link: bytes) -> bytes:
        if b"@" in link:
            for userinfo in _USERINFO.findall(link):
                self._note_login(unquote_to_bytes(userinfo))
            link = _USERINFO.sub(b"", link)
        return self._fields(_PAIR, self._fields(_PATH_PAIR, link)) if b"=" in link else link

    def _fields(self, pattern: re.Pattern[bytes], data: bytes) -> bytes:
        def is_secret(name: bytes, written: bytes) -> bool:
            kind, value = self._kind_of(name), _unescaped(written, pattern)
            if kind in (Kind.PASSWORD, Kind.KEY):
                self._secrets.add(value)
                self._is_login |= kind is Kind.PASSWORD
            return bool(kind & Kind.FIELD) or (len(value) >= _SHORTEST_FIELD and value in self._known)

        return _substituted(pattern, data, is_secret)

    def _request_header(self, name: bytes, value: bytes) -> bytes:
        if name.lower() == b"cookie":
            return _substituted(_COOKIE, value, self._is_secret_cookie)
        if (kind := self._kind_of(name)) is Kind.PUBLIC or (not kind and _PLAIN_HEADER.fullmatch(name)):
            return self._link(value) if name.lower() == b"referer" else value
        if kind and kind is not Kind.CSRF:
            scheme, _, credential = value.rpartition(b" ")
            self._secrets.add(credential)
            if scheme.lower() == b"basic":
                with suppress(ValueError):
                    self._note_login(b64decode(credential.replace(b"-", b"+").replace(b"_", b"/")))
        return MASK

    def _response_header(self, name: bytes, value: bytes) -> bytes:
        if (lower := name.lower()) in (b"set-cookie", b"set-cookie2"):
            return _substituted(_SET_COOKIE, value, self._is_secret_cookie)
        if lower in _LINK_HEADERS:
            return self._link(value)
        if self._kind_of(name) in _CREDENTIALS:
            if len(value) >= _SHORTEST_COOKIE:
                self._issue(value.rpartition(b" ")[2])
            return MASK
        return value

    def _is_secret_cookie(self, name: bytes, value: bytes) -> bool:
        """Only a session's is also looked for elsewhere: another may hold a product's name."""
        kind = self._kind_of(name)
        if kind in _CREDENTIALS and len(value) >= _SHORTEST_COOKIE:
            self._secrets.add(unquote_to_bytes(value.strip(b'" ')))
        return bool(value) and kind is not Kind.PUBLIC

    def _is_issued(self, name: bytes, value: bytes) -> bool:
        kind = self._kind_of(name)
        is_token = kind is Kind.LOGIN and self._is_login and len(value) >= _SHORTEST_COOKIE
        if is_issued := kind is Kind.KEY or is_token:
            self._issue(_unescaped(value, _JSON))
        return is_issued

    def _issue(self, value: bytes) -> None:
        self._secrets.add(value)
        self._redactor.on_issued(value)

    def _note_login(self, login: bytes) -> None:
        """An API takes its key as the user's name, with no password."""
        user, _, password = login.partition(b":")
        self._secrets.add(password or user)


def redactor_of(crawler: Crawler) -> Redactor:
    names = SecretNames(_chosen_names(crawler))
    return Redactor(names, _configured_secrets(crawler, names))


def _chosen_names(crawler: Crawler) -> dict[str, bool]:
    try:
        return msgspec.convert(crawler.settings.getdict("FLEET_ARCHIVE_SECRETS"), dict[str, bool])
    except (ValueError, TypeError):
        raise FatalError(
            "InvalidSettings",
            'FLEET_ARCHIVE_SECRETS must say of each name whether it is secret, as in {"pin": true}',
        ) from None


def _configured_secrets(crawler: Crawler, names: SecretNames) -> Iterator[bytes]:
    """The settings and the spider's attributes that are named as secrets are, such as API_KEY."""
    spider, settings = crawler.spider, crawler.settings
    changed = {name: settings[name] for name in settings if settings.getpriority(name)}
    places = [changed, vars(spider), *map(vars, type(spider).__mro__)]
    for name, value in (pair for place in places for pair in place.items()):
        if isinstance(value, str) and names.is_secret_setting(str(name), value):
            yield value.encode(errors="replace")


def _substituted(pattern: re.Pattern[bytes], data: bytes, is_secret: Callable[[bytes, bytes], bool]) -> bytes:
    def replacement(match: re.Match[bytes]) -> bytes:
        if not is_secret(match["name"] or b"", match["value"]):
            return match[0]
        return data[match.start() : match.start("value")] + MASK + data[match.end("value") : match.end()]

    return pattern.sub(replacement, data)


def _unescaped(value: bytes, pattern: re.Pattern[bytes]) -> bytes:
    if pattern is _JSON:
        with suppress(ValueError):
            return str(json.loads(b'"%b"' % value)).encode()
    return unquote_to_bytes(value.replace(b"+", b" ")) if pattern is _PAIR else value


@lru_cache(256)
def _spellings(secret: bytes) -> tuple[bytes, ...]:
    """How it may stand in a page or a URL. One that could be an ordinary word or number is not looked for."""
    if len(secret) < (16 if secret.isalpha() or secret.isdigit() else 8):
        return ()
    return tuple(sorted({secret, *(one.encode() for one in _escaped(secret))}, key=len, reverse=True))


def _escaped(secret: bytes) -> Iterator[str]:
    yield from (quote(secret), quote(secret, safe=""), quote_plus(secret))
    in_json = json.dumps(text := secret.decode(errors="replace"))[1:-1]
    yield from (html.escape(text), in_json, in_json.replace("/", "\\/"))
