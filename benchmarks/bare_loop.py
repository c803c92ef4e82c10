"""The least that a crawl of the shop can cost: `python -m benchmarks.bare_loop URL`.

It fetches with libcurl, unzips, parses with lxml and runs the built-in spider's queries, ready compiled. It
knows that every link is a plain path. It has no robots.txt, cookies, retries, stats or Redis.
"""

import gc
import sys
import zlib
from io import BytesIO
from typing import Any
from urllib.parse import urljoin

import pycurl
from lxml import etree
from parsel import css2xpath

from .meter import Meter
from .shop import FIELDS

_CONCURRENCY = 32
_GZIP = zlib.MAX_WBITS | 16

_parser = etree.HTMLParser(recover=True, encoding="utf-8", huge_tree=True)
_links = etree.XPath("descendant::a/@href", smart_strings=False, regexp=False)
# A worker finds an element by its ID from the attributes, which is several times quicker.
_queries = {name: css2xpath(css) for name, css in FIELDS.items()}
_queries["sku"] = "descendant-or-self::*/@id[. = 'sku']/../text()"
_fields = {name: etree.XPath(query, smart_strings=False, regexp=False) for name, query in _queries.items()}


def _handle() -> pycurl.Curl:
    curl = pycurl.Curl()
    curl.setopt(pycurl.SSL_VERIFYPEER, 0)
    curl.setopt(pycurl.SSL_VERIFYHOST, 0)
    curl.setopt(pycurl.PROXY, "")
    curl.setopt(pycurl.HTTPHEADER, ["Accept-Encoding: gzip"])
    return curl


def crawl(start: str, meter: Meter) -> None:
    origin, multi = urljoin(start, "/").rstrip("/"), pycurl.CurlMulti()
    waiting = [start.removeprefix(origin)]
    seen, idle = set(waiting), [_handle() for _ in range(_CONCURRENCY)]
    active: dict[Any, tuple[str, BytesIO]] = {}
    multi.setopt(pycurl.M_MAXCONNECTS, _CONCURRENCY)
    while waiting or active:
        while waiting and idle:
            curl = idle.pop()
            url, body = active[curl] = origin + waiting.pop(), BytesIO()
            curl.setopt(pycurl.URL, url)
            curl.setopt(pycurl.WRITEDATA, body)
            multi.add_handle(curl)
        multi.perform()
        _, done, failed = multi.info_read()
        if failed:
            raise RuntimeError(failed[0][2])
        if not done:
            multi.select(0.1)
        for curl in done:
            multi.remove_handle(curl)
            idle.append(curl)
            url, body = active.pop(curl)
            root = etree.fromstring(zlib.decompress(body.getvalue(), _GZIP), _parser)
            meter.keep({"url": url} | {name: find(root)[0] for name, find in _fields.items()})
            waiting += (new := set(_links(root)) - seen)
            seen |= new


if __name__ == "__main__":
    gc.freeze()
    crawl(sys.argv[1], meter := Meter())
    meter.stop()
