"""Keeps what an archived run started from: its spider, arguments, rules, settings and seeds."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES

from crawlfleet_frontier.messages import seed_of
from crawlfleet_frontier.scripts import binary
from crawlfleet_frontier.state import Outcome
from crawlfleet_handover.archiving import packed
from crawlfleet_store.archive import recipe, records
from crawlfleet_store.archive.exchange import DownloadError, Exchange
from crawlfleet_store.archive.recipe import SEED_URL, Recipe
from crawlfleet_store.errors import StoreError

from ..compat.invocation import invocation_of
from ..interface import Feature, FleetContext, InFlight, Leadership, Unfinished
from ..runtime import eventloop, secrets
from ..serialization.redaction import MASK, redactor_of
from ..serialization.secret_names import Kind
from ..settings.components import installed
from ..settings.options import GIVEN_SETTINGS
from .feature import MadeResponses

_PAUSE_SECONDS = 2
# A replay reaches none of these places, and an address such as a webhook's is itself a secret.
_PLACE = re.compile(
    r"^(FEEDS$|FEED_URI$|REDIS_|AWS_|FLEET_(STORE|CRAWL|RUN|WORKER|PROXIES|MONGO_.*|POSTGRES_.*|NOTIFY_URL)$)"
)
_MAY_BE_SECRET = re.compile(r"cookie|credential|webhook|dsn$|(^|[_-])key$", re.IGNORECASE)
_SHORTEST_SECRET = 12  # Of a value whose name leaves a doubt, such as `session`.


class KeepRecipe(Feature):
    runs_after = ("Archiving",)

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        installed(crawler, MadeResponses)  # It raises `NotConfigured` in a run with no archive.
        assert fleet.dataset
        self._dataset, self._redactor = fleet.dataset, redactor_of(crawler)
        self._recipe, self._is_written = self._made_recipe(), False

    def on_page(self, inflight: InFlight) -> None:
        if inflight.is_start and not inflight.is_local and (lease := inflight.commit.lease):
            _, _, seed = self._redactor.begin().request(SEED_URL, [], seed_of(lease.payload))
            seed = self._without_login(seed)
            exchange = Exchange(url=SEED_URL, request_body=seed, error=DownloadError("Seed", ""))
            entry = packed(*records.encode(exchange, fingerprint="", run=self._dataset.number))
            inflight.page.captures = [binary(entry)]
            inflight.commit.size += len(entry)

    async def lead(self, leadership: Leadership) -> None:
        while leadership.holds and not await self._write():
            await eventloop.sleep(_PAUSE_SECONDS)

    async def finish(self, outcome: Outcome) -> Outcome:
        while not await self._write():
            if not self.fleet.is_leader or self.fleet.is_quitting:
                raise Unfinished
            await eventloop.sleep(_PAUSE_SECONDS)
        return outcome

    async def _write(self) -> bool:
        if not self._is_written:
            with suppress(StoreError):  # The hand-over tells of a store that is away.
                await eventloop.in_thread(partial(recipe.write, self._dataset, self._recipe))
                self._is_written = True
        return self._is_written

    def _made_recipe(self) -> Recipe:
        made = self._as_given()
        made.limits_hosts = bool(self.settings.getint("FLEET_MAX_PAGES_PER_HOST") or 0)
        made.start_urls = [self._kept("", url) for url in made.start_urls]
        made.settings = {name: value for name, value in made.settings.items() if not _PLACE.match(name)}
        for values in (made.args, made.settings):
            kept = {name: self._kept(name, value) for name, value in values.items()}
            made.masked += (name for name in values if kept[name] != values[name])
            values |= kept
        for name in secrets.settings():  # They come from a Secret, whatever their names.
            if self._redactor.names.is_secret_setting(name):
                made.settings[name] = MASK.decode()
            if not _PLACE.match(name) and name not in made.masked:
                made.masked.append(name)
        return made

    def _as_given(self) -> Recipe:
        invocation = invocation_of(self.crawler)
        arguments, made = dict(invocation.arguments), Recipe(spider=getattr(type(self.spider), "name", None))
        if made.spider is None and isinstance(rules := arguments.get("rules"), msgspec.Struct):
            made.rules, arguments = msgspec.to_builtins(rules), {"start_urls": arguments["start_urls"]}
        else:
            made.spider = made.spider or self.spider.name
        for name, value in arguments.items():
            if isinstance(value, str) and not name.startswith("#"):
                made.args[name] = value
            elif name == "start_urls" and isinstance(value, list):
                made.start_urls = list(map(str, value))
            else:
                made.missing_args.append(name)
        if self.settings[GIVEN_SETTINGS] is not None:
            made.settings = json.loads(self.settings[GIVEN_SETTINGS])
        elif invocation.command and (own := invocation.command.settings):
            given = (name for name in own if own.getpriority(name) == SETTINGS_PRIORITIES["cmdline"])
            made.settings = {str(name): own[name] for name in given if isinstance(own[name], str)}
        return made

    def _kept(self, name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self._kept(str(key), part) for key, part in value.items()}
        if isinstance(value, list):
            return [self._kept(name, part) for part in value]
        if value is None or isinstance(value, bool):
            return value
        if self._is_secret(name, str(value)):
            return MASK.decode()
        if not isinstance(value, str):
            return value
        with suppress(ValueError):  # As `-s` gives a dict.
            if isinstance(parsed := json.loads(value), dict | list):
                return value if (kept := self._kept(name, parsed)) == parsed else json.dumps(kept)
        return self._redactor.begin().text(value)

    def _is_secret(self, name: str, text: str) -> bool:
        names, kind = self._redactor.names, self._redactor.names.kind_of(name.encode(errors="replace"))
        is_doubtful = kind is Kind.LOGIN or (kind is Kind.NONE and _MAY_BE_SECRET.search(name) is not None)
        return names.is_secret_setting(name) or (
            is_doubtful and len(text) >= _SHORTEST_SECRET and not name.startswith("FLEET_")
        )

    def _without_login(self, seed: bytes) -> bytes:
        return self._redactor.begin().text(seed.decode(errors="replace")).encode() if b"@" in seed else seed
