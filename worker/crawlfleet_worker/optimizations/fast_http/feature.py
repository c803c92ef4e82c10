"""Installs the fast download handler, or names the setting that it cannot keep."""

from importlib.metadata import version
from typing import Any, Literal

from scrapy.settings import BaseSettings, Settings, default_settings
from scrapy.utils.misc import load_object

from ...interface import Feature
from ...runtime.errors import FatalError
from ...settings.options import SettingsGroup
from ..versions import is_checked

_ASYNCIO = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
_SCRAPYS = "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"
_PLAYWRIGHTS = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"


class _Options(SettingsGroup, frozen=True):
    fleet_http: Literal["scrapy", "fast"] = "scrapy"


class FastHttp(Feature):
    runs_after = ("Browser",)  # Which looks for scrapy-playwright's handler by its name.

    @classmethod
    def update_settings(cls, settings: Settings) -> None:
        if _Options.read(settings).fleet_http == "scrapy":
            return
        if reason := obstacle(settings):
            raise FatalError(
                "InvalidSettings",
                f"FLEET_HTTP=fast does not work with {reason}. Change that, or set FLEET_HTTP to scrapy.",
            )
        handlers = {scheme: _fast(path) for scheme, path in _http_handlers(settings).items()}
        priority = settings.getpriority("DOWNLOAD_HANDLERS") or 0
        settings.set("DOWNLOAD_HANDLERS", settings.getdict("DOWNLOAD_HANDLERS") | handlers, priority)


def obstacle(settings: BaseSettings) -> str | None:
    """What keeps a project from using the fast handler, if anything."""
    if not is_checked("scrapy"):
        return f"Scrapy {version('scrapy')}"
    if settings["TWISTED_REACTOR"] != _ASYNCIO:
        return f"a TWISTED_REACTOR other than {_ASYNCIO}"
    for name in ("DOWNLOADER_CLIENTCONTEXTFACTORY", "DOWNLOADER_CLIENT_TLS_METHOD"):
        if settings[name] != getattr(default_settings, name):
            return f"the project's {name}"
    if settings.getbool("DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING"):
        return "DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING"
    for scheme, path in _http_handlers(settings).items():
        if path not in (_SCRAPYS, _PLAYWRIGHTS):
            return f"{path}, which DOWNLOAD_HANDLERS names for {scheme}"
    return None


def _http_handlers(settings: BaseSettings) -> dict[str, str]:
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    return {scheme: _path(handlers[scheme]) for scheme in ("http", "https") if handlers[scheme]}


def _path(handler: Any) -> str:
    return handler if isinstance(handler, str) else f"{handler.__module__}.{handler.__qualname__}"


def _fast(path: str) -> type:
    from .handler import FastDownloadHandler  # Only a worker that uses libcurl pays for loading it.

    if path == _SCRAPYS:
        return FastDownloadHandler
    # scrapy-playwright leaves each request that needs no browser to its base class, which is now ours.
    return type("FastPlaywrightDownloadHandler", (load_object(path), FastDownloadHandler), {})
