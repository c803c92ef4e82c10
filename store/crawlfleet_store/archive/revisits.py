"""A revisit is a 304 that refers to an earlier response, its original. This puts the two together."""

from msgspec.structs import replace

from .exchange import Exchange

FLAG = "revalidated"

# They describe the original's body, whatever a careless server says with a 304.
_OF_THE_BODY = {
    b"content-encoding",
    b"content-length",
    b"content-range",
    b"content-type",
    b"transfer-encoding",
}


def resolved(revisit: Exchange, original: Exchange) -> Exchange:
    """The original with the revisit's headers, after RFC 9111. Yesterday's cookies are not set again."""
    new = [(name, value) for name, value in revisit.headers if name.lower() not in _OF_THE_BODY]
    outdated = {b"set-cookie", b"set-cookie2", *(name.lower() for name, _ in new)}
    kept = [(name, value) for name, value in original.headers if name.lower() not in outdated]
    return replace(revisit, status=original.status, headers=kept + new, body=original.body, flags=[FLAG])
