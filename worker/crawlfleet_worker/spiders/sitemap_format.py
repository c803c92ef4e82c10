"""Reads a sitemap of any kind that sitemaps.org allows: XML, an index, RSS, Atom or text, with gzip or not.

Scrapy's own reader takes a file that is cut short for a whole one, and says nothing.
"""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from io import BytesIO
from typing import Any, NamedTuple

from lxml import etree

MAX_BYTES = 50 * 1024 * 1024  # The protocol's limit, after gzip is undone.

_ROOTS = {"urlset": "url", "sitemapindex": "sitemap", "rss": "item", "feed": "entry"}
_LAST_ZONE = timezone(timedelta(hours=-12))
_is_period = re.compile(r"(\d{4})(?:-(\d\d))?(?:-(\d\d))?").fullmatch


class BadSitemap(Exception):
    pass


class NotASitemap(BadSitemap):
    pass


class Entry(NamedTuple):
    url: str
    is_sitemap: bool = False
    modified: float | None = None  # The latest time that its `lastmod` can mean.


def entries(body: bytes) -> Iterator[Entry]:
    """Raises `BadSitemap` after the entries that could be read."""
    text = _unzipped(body).removeprefix(codecs.BOM_UTF8).lstrip()
    if text.startswith((b"http://", b"https://")):
        return (Entry(line.decode(errors="replace").strip()) for line in text.splitlines() if line.strip())
    return _from_xml(text)


def _unzipped(body: bytes) -> bytes:
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        text = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadSitemap(f"the sitemap's gzip is damaged: {error}") from None
    if len(text) > MAX_BYTES:
        raise BadSitemap(f"the sitemap unpacks to over {MAX_BYTES // 2**20} MB, the limit")
    return text


def _from_xml(text: bytes) -> Iterator[Entry]:
    parser = etree.iterparse(
        BytesIO(text), ("start", "end"), recover=True, resolve_entities=False, remove_comments=True
    )
    kind = None
    try:
        for event, element in parser:
            if kind is None and not (kind := _ROOTS.get(_name(element))):
                break
            if event == "end" and _name(element) == kind:
                if url := _address(element):
                    yield Entry(url, kind == "sitemap", latest_time(element.findtext("{*}lastmod") or ""))
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        if kind:
            raise BadSitemap(f"the sitemap is not well-formed XML: {error}") from None
    if not kind:
        raise NotASitemap("it is not a sitemap in XML, RSS, Atom or text")
    for fault in parser.error_log.filter_from_fatals():
        raise BadSitemap(
            f"the sitemap is not well-formed XML, so pages may be missing: line {fault.line}: {fault.message}"
        )


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _address(entry: Any) -> str:
    """A tag of another namespace, such as an image's `loc`, does not name the entry."""
    namespace = entry.tag.removesuffix(_name(entry))
    for link in entry.iterchildren(f"{namespace}loc", f"{namespace}link"):
        if link.get("rel", "alternate") == "alternate":
            return str(link.get("href") or link.text or "").strip()
    return ""


def latest_time(lastmod: str) -> float | None:
    """A date with no time means the end of that day, month or year, and no zone means any zone."""
    try:
        if period := _is_period(lastmod := lastmod.strip()):
            year, month, day = period.groups()
            time = datetime(int(year), int(month or 12), int(day or 1))
            time = time + timedelta(days=1) if day else (time + timedelta(days=31)).replace(day=1)
        else:
            time = datetime.fromisoformat(lastmod)
        return time.replace(tzinfo=time.tzinfo or _LAST_ZONE).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        return None
