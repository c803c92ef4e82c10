"""A pytest plug-in that puts the fast download handler in the place of Scrapy's HTTP/1.1 and HTTP/2 ones."""

from importlib import import_module

from twisted.web.http import H2_ENABLED

from crawlfleet_worker.optimizations.fast_http.handler import FastDownloadHandler


def pytest_collection() -> None:
    module, name = ("http2", "H2DownloadHandler") if H2_ENABLED else ("http11", "HTTP11DownloadHandler")
    setattr(import_module(f"scrapy.core.downloader.handlers.{module}"), name, FastDownloadHandler)
