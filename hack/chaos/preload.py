"""What the fork server imports, once for all workers. No reactor may be made here."""

import gc
import pkgutil
import sys
from importlib import import_module

import psycopg  # noqa: F401
from scrapy.settings import Settings
from scrapy.utils.misc import load_object

import crawlfleet_worker

from . import forked  # noqa: F401

for module in pkgutil.walk_packages(crawlfleet_worker.__path__, "crawlfleet_worker."):
    if not module.name.endswith("__main__") and ".plugins." not in module.name:
        import_module(module.name)

_settings = Settings()
for _kind in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS"):
    for _component in _settings[f"{_kind}_BASE"]:
        load_object(_component)
for _handler in _settings["DOWNLOAD_HANDLERS_BASE"].values():
    load_object(_handler)

assert "twisted.internet.reactor" not in sys.modules
gc.freeze()
