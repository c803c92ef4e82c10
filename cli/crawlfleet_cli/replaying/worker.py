"""What makes a worker one of a replay."""

from functools import cache, lru_cache
from pathlib import Path

import msgspec
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import Settings

from crawlfleet_frontier.messages import Reply, Sync
from crawlfleet_frontier.state import Outcome
from crawlfleet_store.archive.exchange import Capture
from crawlfleet_store.archive.lookup import Lookup
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.archive.records import printable
from crawlfleet_store.store import open_store
from crawlfleet_worker.archive.exchanges import Exchanges
from crawlfleet_worker.compat.handlers import Download
from crawlfleet_worker.interface import Feature

from ..sandbox import answers
from ..sandbox.current import sandbox
from ..sandbox.settings import ABOVE_ALL, SandboxSettings
from . import choosing
from .plan import LACKING, LOOKUP, NOT_IN_ARCHIVE, PLAN, REPEATS, VARYING, Plan


@cache
def _plan() -> Plan:
    return msgspec.json.decode(sandbox().file(PLAN).read_bytes(), type=Plan)


class Player:
    def __init__(self, crawler: Crawler) -> None:
        self._archive = Archive.open(open_store(_plan().store), _plan().crawl, _plan().run)
        self._lookup, self._exchanges = Lookup(sandbox().file(LOOKUP)), Exchanges(crawler)
        self._answers = lru_cache(256)(self._looked_up)  # A spider may poll one page thousands of times.

    async def __call__(self, request: Request, fetch: Download) -> Response:
        if request.url.startswith("data:"):
            return await fetch(request)
        key = self._exchanges.key_of(request)
        if not (captures := self._answers(key.fingerprint, key.variant)):
            url = printable(self._exchanges.redactor.begin().text(request.url))
            _append(sandbox().file(LACKING), f"{key.fingerprint} {printable(request.method)} {url}\n")
            request.errback = None  # It would make an item of what is no fault of the site's.
            raise IgnoreRequest("it is not in the archive")
        asked = 0
        if len(captures) > 1:
            asked = _append(sandbox().file(REPEATS) / f"{key.fingerprint}-{captures[0].id[-12:]}", ".") - 1
        return answers.answer(self._archive, captures[min(asked, len(captures) - 1)], request)

    def _looked_up(self, fingerprint: str, variant: str) -> list[Capture]:
        captures = choosing.answers_for(self._lookup.by_fingerprint(fingerprint), variant)
        if choosing.differ(captures):
            _append(sandbox().file(VARYING), f"{fingerprint} {captures[0].method} {captures[0].url}\n")
        return captures


def _append(file: Path, text: str) -> int:
    """In one write, so that workers can share the file. Returns where the text ends in it."""
    with file.open("ab", buffering=0) as stream:
        stream.write(text.encode())
        return stream.tell()


class WholeArchive(Feature):
    """Fails a replay whose items may not be all, because its code asked for more than the run did."""

    runs_after, runs_before = ("OutcomeChecks",), ("FieldGates",)

    def after_sync(self, message: Sync, reply: Reply) -> None:
        reply.state.has_history |= _plan().is_incremental  # The gates then expect few items, as of that run.

    async def finish(self, outcome: Outcome) -> Outcome:
        # Under SCHEDULER_PERSIST, the way to a page may lead through one that only an earlier run fetched.
        is_cut_off = _plan().is_incremental and self.fleet.state.pages < _plan().pages
        if (_plan().has_gaps and not is_cut_off) or not sandbox().file(LACKING).stat().st_size:
            return outcome
        message = f"The archive lacks requests that the code made. {outcome.message}".strip()
        return Outcome(False, NOT_IN_ARCHIVE, message)


class ReplaySettings(SandboxSettings):
    def update_settings(self, settings: Settings) -> None:
        super().update_settings(settings)
        own = {"DOWNLOADER": answers.downloader(settings["DOWNLOADER"], Player), "FLEET_PROXIES": None}
        settings.setdict(own, ABOVE_ALL)
