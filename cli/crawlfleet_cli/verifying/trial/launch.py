"""Runs the spider in the trial's copy of the project, as plain Scrapy or as a worker."""

import os
import threading
from typing import Any

import msgspec
from scrapy.crawler import CrawlerProcess
from scrapy.utils.project import get_project_settings

from crawlfleet_frontier import server
from crawlfleet_frontier.run import Run
from crawlfleet_worker.bootstrap import blame, launch, project
from crawlfleet_worker.bootstrap.assignment import Assignment, LocalRun, SpiderChoice
from crawlfleet_worker.features import FEATURES
from crawlfleet_worker.runtime import secrets
from crawlfleet_worker.runtime.errors import FatalError, abort
from crawlfleet_worker.scrapy_redis.server import point_at_fleet
from crawlfleet_worker.settings.classes import descends

from ...sandbox import guard
from ...sandbox.answers import NoWaits
from ...sandbox.current import publish, refuse
from ...sandbox.plan import BEFORE_FLEET_ADDON, LOG, worker_settings
from .. import plan
from .current import recording, trial
from .fleet import TakeTurns
from .settings import TrialSettings


def main() -> None:
    guard.enter()
    if trial().kind == "fleet":
        _work()
        return
    try:
        _crawl_plainly()
    except (Exception, SystemExit) as error:
        _refuse_project(error)
    if trial().kind == "recording":
        publish(trial().file(plan.RECORDING), msgspec.json.encode(recording()))


def _work() -> None:
    options, run = trial().options, Run(server.connect(os.environ["FLEET_REDIS_URL"]), "verify", 1)
    assignment = Assignment(
        run.crawl,
        options.spider,
        run.number,
        spider=SpiderChoice(options.spider, options.args),
        settings=worker_settings(options.settings, f"{TrialSettings.__module__}.{TrialSettings.__name__}"),
        local=LocalRun(str(trial().file("tmp"))),
    )
    FEATURES.extend([NoWaits, TakeTurns])
    try:
        launch.crawl(assignment, run, threading.Event())
    except Exception as error:
        abort(error, run)


def _crawl_plainly() -> None:
    options, settings = trial().options, get_project_settings()
    settings.setdict({**options.settings, **secrets.settings(), **LOG}, "cmdline")
    spider = project.load_spider(SpiderChoice(options.spider), settings, "this project")
    if descends(spider, "scrapy_redis.spiders.RedisMixin"):
        refuse(
            f"{spider.__name__} takes its start URLs from your Redis, which verify does not touch. "
            "Verify a spider that has the same callbacks and its own start_urls."
        )
    process = CrawlerProcess(settings)
    crawler = process.create_crawler(spider)
    addons = {key: order for key, order in crawler.settings.getdict("ADDONS").items() if not _is_fleet(key)}
    crawler.settings.set("ADDONS", addons | {TrialSettings: BEFORE_FLEET_ADDON}, "cmdline")
    point_at_fleet(crawler.settings)
    crawling: Any = process.crawl(crawler, **options.args)
    crawling.addErrback(lambda caught: _refuse_project(caught.value))
    process.start(install_signal_handlers=False)


def _is_fleet(addon: object) -> bool:
    return "crawlfleet_worker." in str(addon)


def _refuse_project(error: BaseException) -> None:
    if isinstance(error, FatalError):
        refuse(error.message)
    refuse(f"the project cannot be loaded: {blame.with_place(error)}")
