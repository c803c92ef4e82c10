"""Records the first trial's downloads as an archive, and answers the other trials' from that."""

from collections import defaultdict
from datetime import UTC, datetime

import msgspec
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from crawlfleet_store.archive import records
from crawlfleet_store.archive.exchange import Capture
from crawlfleet_store.archive.parts import store_alone
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.manifest import Manifest
from crawlfleet_store.store import Store, open_store
from crawlfleet_worker.archive.exchanges import unmasked_exchange
from crawlfleet_worker.compat.handlers import Download
from crawlfleet_worker.runtime.errors import describe

from ...sandbox.answers import StandIn, answer
from .. import plan
from ..plan import Exchange, Sent
from .current import Progress, recording, trial
from .keys import headers_of, key_of


def stand_in(_: Crawler) -> StandIn:
    """The recording lists the captures, with their steps, so the archive has no index of its own."""
    store = open_store(str(trial().file("archive", "recording")), create=trial().kind == "recording")
    archive = Archive(store, [Manifest(crawl="verify", run=1, origin="verify", started_at=datetime.now(UTC))])
    return (Recorder(store, archive) if trial().kind == "recording" else Player(archive)).download


class Recorder:
    def __init__(self, store: Store, archive: Archive) -> None:
        self._archive, self._dataset = archive, store.dataset(archive.manifest.crawl, archive.manifest.run)
        self._reusable: dict[str, Capture] = {}  # A good answer, by its request with its headers.
        self._last = ""

    async def download(self, request: Request, fetch: Download) -> Response:
        key, step = key_of(request), Progress.step
        _note_sent(request, is_recorded=True)
        whole = f"{key} {sorted(headers_of(request).items())}"
        is_polling, self._last = whole == self._last and request.dont_filter, whole
        if request.method not in ("GET", "HEAD"):  # Such as a login, after which a page may be another.
            self._reusable.clear()
        if not is_polling and (capture := self._reusable.get(whole)):
            recording().exchanges.append(Exchange(key, step, capture))
            return answer(self._archive, capture, request)
        try:
            response = await self._fetch(request, fetch)
        except Exception as error:
            recording().first_error = recording().first_error or f"{request.url}: {describe(error)}"
            recording().exchanges.append(Exchange(key, step, self._kept(request, error)))
            raise
        recording().exchanges.append(Exchange(key, step, capture := self._kept(request, response)))
        if response.status >= 400 and not _is_robots(request):
            recording().first_error = recording().first_error or f"{request.url}: HTTP {response.status}"
        elif response.status == 200 and request.method == "GET":
            self._reusable[whole] = capture
        return response

    def _kept(self, request: Request, result: Response | Exception) -> Capture:
        """With its secrets: a masked token would look the same on a worker that has the wrong one."""
        exchange = unmasked_exchange(request, result, is_made=True)
        return store_alone(self._dataset, *records.encode(exchange, fingerprint="", run=self._dataset.number))

    async def _fetch(self, request: Request, fetch: Download) -> Response:
        if not _is_robots(request):
            if recording().fetched >= trial().options.pages:  # Such as the last page's images.
                recording().is_cut_short = True
                raise IgnoreRequest("it is beyond --pages")
            recording().fetched += 1
        return await fetch(request)


class Player:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._captures = defaultdict[str, dict[int, Capture]](dict)  # By key, and then by step.
        for exchange in recording().exchanges:
            self._captures[exchange.key].setdefault(exchange.step or 0, exchange.capture)

    async def download(self, request: Request, _: Download) -> Response:
        captures, now = self._captures.get(key_of(request)), Progress.step or 0
        _note_sent(request, is_recorded=bool(captures))
        if not captures:
            raise IgnoreRequest("it is not in the recording")
        step = now if now in captures else min(captures, key=lambda step: abs(step - now))
        return answer(self._archive, captures[step], request)


def _is_robots(request: Request) -> bool:
    return urlparse_cached(request).path == "/robots.txt"


def _note_sent(request: Request, *, is_recorded: bool) -> None:
    sent = Sent(key_of(request), Progress.step, request.url, headers_of(request), is_recorded)
    trial().append(plan.SENT, msgspec.json.encode(sent) + b"\n")
