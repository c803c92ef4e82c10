"""A pytest plug-in under which each crawler that a test makes is a fleet of one."""

import os
from collections.abc import Iterator
from uuid import uuid4

import pytest
from scrapy.addons import AddonManager
from scrapy.settings import Settings


@pytest.fixture(autouse=True, scope="session")
def with_addon() -> Iterator[None]:
    load_settings = AddonManager.load_settings

    def load_with_fleet(manager: AddonManager, settings: Settings) -> None:
        settings["ADDONS"].set("crawlfleet_worker.Fleet", 0, "cmdline")
        own = {"REDIS_URL": os.environ["CONFORMANCE_REDIS"], "FLEET_CRAWL": uuid4().hex}
        own["FLEET_HTTP"] = os.environ["CONFORMANCE_HTTP"]
        settings.setdict(own | {"SCHEDULER_IDLE_BEFORE_CLOSE": 0}, "cmdline")
        load_settings(manager, settings)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AddonManager, "load_settings", load_with_fleet)
        yield
