"""A sandbox's settings: the project's output stays inside, and a crawl with no network never waits."""

from typing import Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.utils.misc import load_object

from crawlfleet_worker.downloadermiddlewares.browser import Browser
from crawlfleet_worker.scrapy_redis.server import point_at_fleet

from . import guard, writers
from .current import refuse, sandbox

ABOVE_ALL = 100  # `-s` has the priority 40.

_COMPONENTS = ("ITEM_PIPELINES", "EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES")

_ALWAYS: dict[str, Any] = {
    # What would reach or listen outside.
    "FLEET_MONGO_URI": None,
    "FLEET_MONGO_DATABASE": None,
    "FLEET_MONGO_COLLECTION": None,
    "FLEET_POSTGRES_URL": None,
    "FLEET_POSTGRES_TABLE": None,
    "FLEET_ARCHIVE": False,
    "FLEET_REVALIDATE": False,
    "FLEET_NOTIFY_URL": None,
    "STATSMAILER_RCPTS": [],
    "MEMUSAGE_NOTIFY_MAIL": [],
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "HTTPCACHE_ENABLED": False,
    "FEEDS": {},
    "FEED_TEMPDIR": None,
    "FEED_URI": None,
    "JOBDIR": None,
    # A file that is in the store already would have another `status`, which depends on timing alone.
    "FILES_EXPIRES": -1,
    "IMAGES_EXPIRES": -1,
}
_OFFLINE: dict[str, Any] = {
    "DOWNLOAD_HANDLERS": {},
    "FLEET_HTTP": "scrapy",  # The guard cannot see libcurl's sockets.
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_SLOTS": {},
    "AUTOTHROTTLE_ENABLED": False,
    "FLEET_BACKOFF_SECONDS": 0,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1000,
    "SCHEDULER_IDLE_BEFORE_CLOSE": 0,
    "FLEET_CONTINUOUS": False,
    # The recording has set the crawl's extent.
    "FLEET_MAX_PAGES_PER_HOST": None,
} | {
    f"CLOSESPIDER_{limit}": 0
    for limit in ("TIMEOUT", "TIMEOUT_NO_ITEM", "ITEMCOUNT", "PAGECOUNT", "PAGECOUNT_NO_ITEM", "ERRORCOUNT")
}


class SandboxSettings:
    """An add-on, since that comes after all else that changes settings, such as a spider's `from_crawler`."""

    def __init__(self, spider: Spider) -> None:
        self.spider = spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        assert crawler.spider
        return cls(crawler.spider)

    def update_settings(self, settings: Settings) -> None:
        _skip_components(settings)
        components = {name: _enabled(settings, name) for name in _COMPONENTS}
        guard.watch([cls for classes in components.values() for cls in classes])
        writers.refuse_any(type(self.spider), components)
        if sandbox().is_online:
            guard.let_download(_handlers(settings))
        else:
            Browser.update_settings(settings)  # A browser's errors are still tried again.
            settings.setdict(_OFFLINE, ABOVE_ALL)
            if hasattr(self.spider, "download_delay"):
                self.spider.download_delay = 0
        stores = {
            name: str(sandbox().file(name)) for name in ("FILES_STORE", "IMAGES_STORE") if settings[name]
        }
        settings.setdict(_ALWAYS | stores, ABOVE_ALL)
        point_at_fleet(settings)


def _skip_components(settings: Settings) -> None:
    for wanted in sandbox().permissions.skip:
        listed = [(name, key) for name in _COMPONENTS for key in settings.getdict(name)]
        found = [(name, key) for name, key in listed if f".{_path(key)}".endswith(f".{wanted}")]
        if not found:
            has = ", ".join(_path(key) for _, key in listed) or "none"
            refuse(f"--skip {wanted}: the settings have no such component. They have: {has}.")
        for name, key in found:
            settings[name].set(key, None, ABOVE_ALL)


def _path(key: Any) -> str:
    return key if isinstance(key, str) else f"{key.__module__}.{key.__name__}"


def _enabled(settings: Settings, name: str) -> list[type]:
    return [load_object(key) for key, order in settings.getdict(name).items() if order is not None]


def _handlers(settings: Settings) -> list[str]:
    return [_path(handler) for handler in settings.getdict("DOWNLOAD_HANDLERS").values() if handler]
