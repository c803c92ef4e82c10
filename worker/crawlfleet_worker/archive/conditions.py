"""When an archived response may stand for a new one. In doubt, the page is downloaded."""

from email.utils import parsedate_to_datetime

from scrapy import Request
from scrapy.http import Response

from crawlfleet_store.archive.exchange import Exchange, Headers, header

from ..serialization.redaction import MASK


def may_revalidate(request: Request) -> bool:
    """A spider that sets a condition of its own wants to see the 304."""
    return (
        request.method == "GET"
        and request.url.startswith(("http://", "https://"))
        and not request.meta.get("playwright")
        and not any(name.lower().startswith(b"if-") or name.lower() == b"range" for name in request.headers)
    )


def conditions_for(request: Request, earlier: Exchange) -> Headers:
    """The headers that ask whether the earlier response still holds. Empty, if it could not be used."""
    if not (_is_as_sent(earlier) and _fits(request, earlier)):
        return []
    conditions = {b"If-None-Match": header(earlier.headers, b"etag"), b"If-Modified-Since": _date(earlier)}
    return [(name, value) for name, value in conditions.items() if value]


def confirms(not_modified: Response, earlier: Exchange) -> bool:
    """A server that goes by the date alone can answer 304 with the tag of another body."""
    old, new = header(earlier.headers, b"etag"), not_modified.headers.get("ETag")
    return not (old and new) or _bare(old) == _bare(new)


def _is_as_sent(earlier: Exchange) -> bool:
    """A flag marks a body that was cut short, or that a browser or a cache gave."""
    texts = [earlier.body, *(value for name, value in earlier.headers if name.lower() != b"set-cookie")]
    return not (
        earlier.flags or earlier.response_url or earlier.encoding or any(MASK in one for one in texts)
    )


def _fits(request: Request, earlier: Exchange) -> bool:
    if b"no-store" in _words(earlier.headers, b"cache-control"):
        return False
    for name in _words(earlier.headers, b"vary"):  # A value that was redacted equals none.
        if name == b"*" or request.headers.getlist(name) != _values(earlier.request_headers, name):
            return False
    # A 304 need not start the session that the page did.
    sent = {_cookie_name(one) for line in request.headers.getlist("Cookie") for one in line.split(b";")}
    return sent.issuperset(map(_cookie_name, _values(earlier.headers, b"set-cookie")))


def _date(earlier: Exchange) -> bytes:
    """A page can change again within the second that it names."""
    modified, sent = header(earlier.headers, b"last-modified"), header(earlier.headers, b"date")
    try:
        is_past = not sent or parsedate_to_datetime(modified.decode()) < parsedate_to_datetime(sent.decode())
    except (ValueError, TypeError, OverflowError):
        return b""
    return modified if is_past else b""


def _bare(tag: bytes) -> bytes:
    """nginx and Apache mark the tag of a body that they compress, and not that of a 304."""
    return tag.removeprefix(b"W/").strip(b'"').removesuffix(b"-gzip").removesuffix(b"-br")


def _cookie_name(cookie: bytes) -> bytes:
    return cookie.partition(b"=")[0].strip()


def _values(headers: Headers, name: bytes) -> list[bytes]:
    return [value for key, value in headers if key.lower() == name]


def _words(headers: Headers, name: bytes) -> list[bytes]:
    return b",".join(_values(headers, name)).lower().replace(b",", b" ").split()
