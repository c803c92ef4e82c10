"""Keeps the built-in spider from downloading content in which it could find no link or field."""

import re

from scrapy import Request
from scrapy.exceptions import StopDownload
from scrapy.http import Headers, Response

from ..compat.robots import is_for_robots
from .sitemaps import is_for_sitemaps

MAX_PAGE_BYTES = 16 * 1024 * 1024

# Not `application/octet-stream`, which careless servers send for pages too.
_is_unusable = re.compile(
    rb"""\s*(
        (audio|video|font|model|multipart)/ | image/(?!svg) | text/event-stream
        | application/(pdf|zip|x-tar|ogg|wasm|msword|vnd\.(ms-|openxml|oasis|android))
    )""",
    re.IGNORECASE | re.VERBOSE,
).match


def stop_if_unusable(headers: Headers, request: Request) -> None:
    """For the signal `headers_received`."""
    if _is_unusable(headers.get("Content-Type") or b"") and not (
        is_for_robots(request) or is_for_sitemaps(request)
    ):
        raise StopDownload(fail=False)


def was_stopped(response: Response) -> bool:
    return "download_stopped" in response.flags
