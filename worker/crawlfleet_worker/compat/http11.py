"""The private parts of Scrapy's HTTP handler that the fast one shares. Older versions of Scrapy lack them."""

from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler, TunnelError
from scrapy.utils._download_handlers import (
    check_stop_download,
    get_dataloss_msg,
    get_maxsize_msg,
    get_warnsize_msg,
    make_response,
    normalize_bind_address,
)

__all__ = [
    "HTTP11DownloadHandler",
    "TunnelError",
    "check_stop_download",
    "get_dataloss_msg",
    "get_maxsize_msg",
    "get_warnsize_msg",
    "make_response",
    "normalize_bind_address",
]
