"""The download handler. What libcurl would treat differently, it leaves to its base class, Scrapy's own."""

import logging
from math import ceil
from time import monotonic

import pycurl
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadTimeoutError, ResponseDataLossError
from scrapy.http import Response

from ...compat import http11
from . import incoming, resolving
from .connections import Pool
from .outgoing import LeftToScrapy, prepare
from .transfer import Transfer

logger = logging.getLogger(__name__)

_TIMEOUT = 10  # Scrapy's, for a request that no middleware has given one.
_LONGEST_MS = 2**31 - 1


class FastDownloadHandler(http11.HTTP11DownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        # In one pool, libcurl would give a request that names no local address a connection from any.
        self._bound, self._unbound = Pool(crawler.settings), Pool(crawler.settings)

    async def download_request(self, request: Request) -> Response:
        try:
            return await self._download_with_libcurl(request)
        except LeftToScrapy as reason:
            logger.debug("Scrapy's own client downloads %s, because %s", request, str(reason))
            self.crawler.stats.inc_value("fast_http/left_to_scrapy")
        except ResponseDataLossError:
            if not self._fail_on_dataloss_warned:
                incoming.logger.warning(http11.get_dataloss_msg(request.url))
                self._fail_on_dataloss_warned = True
            raise
        return await super().download_request(request)

    async def close(self) -> None:
        await self._bound.multi.aclose()
        await self._unbound.multi.aclose()
        await super().close()

    async def _download_with_libcurl(self, request: Request) -> Response:
        meta, spider = request.meta, self.crawler.spider
        outgoing, pool = prepare(request), self._unbound
        if local := http11.normalize_bind_address(meta.get("bindaddress") or self._bind_address):
            outgoing.options |= {
                pycurl.INTERFACE: f"host!{local[0] or '0.0.0.0'}",
                pycurl.LOCALPORT: local[1],
            }
            pool = self._bound
        reader = incoming.Incoming(
            self.crawler,
            request,
            max_size=getattr(spider, "download_maxsize", self._default_maxsize),
            warn_size=getattr(spider, "download_warnsize", self._default_warnsize),
        )
        timeout = meta.get("download_timeout") or _TIMEOUT
        try:
            addresses = await resolving.addresses_of(outgoing.host, outgoing.port, timeout)
            left = ceil(min(max(1, 1000 * (reader.started + timeout - monotonic())), _LONGEST_MS))
            outgoing.options |= {pycurl.TIMEOUT_MS: left, pycurl.CONNECTTIMEOUT_MS: left}
            return await Transfer(pool, request, outgoing, reader).run(
                addresses, fails_on_dataloss=meta.get("download_fail_on_dataloss", self._fail_on_dataloss)
            )
        except TimeoutError:
            raise DownloadTimeoutError(
                f"Getting {outgoing.url} took longer than {timeout} seconds."
            ) from None
