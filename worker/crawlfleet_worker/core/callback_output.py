"""Adds the requests and items that a callback gives to its page, within the stated limits."""

import logging
from collections.abc import Callable
from typing import Any

from msgspec import Raw
from scrapy import Request
from scrapy.settings import BaseSettings
from w3lib.url import canonicalize_url

from crawlfleet_frontier.messages import Child, Item, Push, entry
from crawlfleet_frontier.scripts import binary

from ..interface import MODIFIED, REFETCH, InFlight, Warnings, host_of
from ..runtime.errors import describe
from ..serialization.fingerprints import Fingerprinter, digest
from ..serialization.items import to_json
from ..serialization.requests import RequestCodec
from ..settings.queue_order import has_lifo_start, order_of
from .hooks import Hooks
from .page_limits import MAX_LINKS, MB, Limit, PageLimits, queue_overhead
from .seen_cache import SeenCache

logger = logging.getLogger(__name__)


class CallbackOutput:
    def __init__(
        self,
        settings: BaseSettings,
        fingerprinter: Fingerprinter,
        codec: RequestCodec,
        hooks: Hooks,
        run_locally: Callable[[InFlight], None],
        warnings: Warnings,
    ) -> None:
        self._fingerprinter, self._codec, self._hooks = fingerprinter, codec, hooks
        self._last_in_first_out, self._by_priority = order_of(settings)
        self._starts_to_front = self._last_in_first_out and has_lifo_start(settings)
        self._run_locally, self._warnings = run_locally, warnings
        self.seen, self.limits = SeenCache(), PageLimits()
        self.filtered = 0  # Repeats that Redis never saw.

    def drop_if_repeat(self, inflight: InFlight, fingerprint: bytes) -> bool:
        """Counts a request as filtered, if this worker knows that the run has its fingerprint."""
        commit = inflight.commit
        if fingerprint not in commit.fingerprints and fingerprint not in commit.local_fingerprints:
            # If Redis loses writes, a request that trusted the cache is run again. Only a lease allows that.
            if not (commit.lease and fingerprint in self.seen):
                return False
            commit.trusts_cache = True
        self.filtered += 1
        return True

    def drop_repeats(self, inflight: InFlight, links: dict[str, bytes]) -> list[str]:
        """The same for plain GETs that are not yet requests. It gives the URLs of those that are left."""
        return [url for url, fingerprint in links.items() if not self.drop_if_repeat(inflight, fingerprint)]

    def add_item(self, inflight: InFlight, item: Any) -> None:
        try:
            text = to_json(item)
        except Exception as error:
            self._refuse(inflight, f"an item cannot be written as JSON: {describe(error)}")
            return
        stored = Item(binary(text))
        if _is_replay(inflight, stored.json) or not self._fits(
            inflight, "an item", len(text), self.limits.item
        ):
            return
        for hook in self._hooks.on_item:
            hook(inflight, item, stored)
        if stored.original and len(text) + len(stored.original) > self.limits.item.size:
            stored.original = None
            self._warnings.add(
                "large original item",
                f"An item of class {type(item).__name__} is too large to keep both as JSON and as the spider "
                "made it. Feeds get it, and others like it, as a dict, which no item_classes matches.",
            )
        if not stored.original or self._fits(inflight, "an item", len(stored.original), self.limits.item):
            inflight.page.items.append(stored)

    def add_push(self, inflight: InFlight, push: Push) -> None:
        if _is_replay(inflight, push.data):
            return
        if self._fits(inflight, "an item", len(push.data), self.limits.item):
            inflight.page.pushes.append(push)

    def add_request(self, inflight: InFlight, request: Request) -> bool:
        """Returns False for a request that is dropped."""
        commit, meta = inflight.commit, request.meta
        if "download_slot" in meta and _has_downloaders_slot(inflight, request):
            del meta["download_slot"]
        try:
            fingerprint, host = self._fingerprinter.fingerprint(request), host_of(request)
        except Exception as error:
            return self._refuse(inflight, f"{request.url} cannot be queued: {describe(error)}")
        # Of a modified page, only Redis knows whether the first request was skipped.
        is_for_redis = _is_refetch(request) or MODIFIED in meta
        if fingerprint and not is_for_redis and self.drop_if_repeat(inflight, fingerprint):
            return False
        if not self._hooks.all_admit(inflight, request):
            return False
        try:
            stored = (
                inflight.stored if request is inflight.result else None
            )  # A retry or a redirect takes it on.
            payload = self._codec.encode(request, stored or None)
        except Exception as error:
            self._add_local(inflight, request, host, fingerprint, error)
            return True
        if len(inflight.page.children) >= MAX_LINKS:
            return self._refuse(inflight, f"the page gives over {MAX_LINKS:,} requests, the limit")
        to_front = self._starts_to_front if inflight.is_start else self._last_in_first_out
        priority = str(int(request.priority)) if self._by_priority else "0"
        child = Child(host, priority, entry(payload), None, to_front, _is_refetch(request))
        if _is_replay(inflight, child.entry):
            return False
        what, overhead = f"the request for {request.url[:200]}", _overhead(inflight.page.children, child)
        if not self._fits(inflight, what, len(payload), self.limits.request, overhead):
            return False
        if fingerprint:
            child.fingerprint = binary(fingerprint)
            if not inflight.is_local:  # A local request's page may turn out not to count.
                commit.fingerprints.add(fingerprint)
        for hook in self._hooks.on_child:
            hook(inflight, request, child)
        inflight.page.children.append(child)
        return True

    def encode_again(self, parent: InFlight, request: Request, child: Child) -> None:
        try:
            payload = self._codec.encode(request, parent.stored or None if request is parent.result else None)
        except Exception:
            self.keep_local(parent, request, child)
            return
        if self._fits(parent, f"the request for {request.url[:200]}", len(payload), self.limits.request):
            child.entry = entry(payload)

    def keep_local(self, parent: InFlight, request: Request, child: Child) -> None:
        parent.page.children = [one for one in parent.page.children if one is not child]
        if fingerprint := self._fingerprinter.fingerprint(request):
            parent.commit.fingerprints.discard(fingerprint)
        self._start_local(parent, request, child.host, fingerprint)

    def _add_local(
        self, parent: InFlight, request: Request, host: str, fingerprint: bytes | None, error: Exception
    ) -> None:
        self._warnings.add(
            "local request",
            f"{request} cannot be serialised ({describe(error)}). It runs on the worker that made it, "
            "as will others like it. That gives the same items, but the other workers cannot share the work.",
        )
        self._start_local(parent, request, host, fingerprint)

    def _start_local(self, parent: InFlight, request: Request, host: str, fingerprint: bytes | None) -> None:
        inflight = parent.commit.add(request, host)
        inflight.page.parent = parent.index
        if fingerprint:
            inflight.page.fingerprint = binary(fingerprint)
            parent.commit.local_fingerprints.add(fingerprint)
        self._run_locally(inflight)

    def _fits(self, inflight: InFlight, what: str, size: int, limit: Limit, overhead: int = 0) -> bool:
        commit, limits = inflight.commit, self.limits
        if size > limit.size:
            return self._refuse(inflight, f"{what} takes {size / MB:.1f} MB, over the limit of {limit}")
        if inflight.size + size > limits.page.size:
            return self._refuse(inflight, f"the page gives over {limits.page}, the limit")
        most = min(limits.chain, limits.footprint)
        if commit.size + size + commit.overhead + overhead > most.size:
            if len(commit.pages) > 1:
                return self._refuse_chain(inflight, most)
            return self._refuse(inflight, f"the page takes more than the limit of {most}")
        inflight.size += size
        commit.size += size
        commit.overhead += overhead
        return True

    def _refuse_chain(self, inflight: InFlight, limit: Limit) -> bool:
        why = f"a page and its requests that cannot be serialised take more than the limit of {limit}"
        self._warnings.add(
            "local chain",
            f"Output is missing from {inflight.request} on: {why}. Make their callbacks methods of the "
            "spider, and pass only values that pickle, so that each page is stored by itself.",
        )
        return self._refuse(inflight, why)

    def _refuse(self, inflight: InFlight, why: str) -> bool:
        if not inflight.error:
            logger.error("Refused from %s: %s", inflight.request or "the start", why)
            inflight.error = why
        return False


def _overhead(before: list[Child], child: Child) -> int:
    """A request is taken to begin a queue, unless the one before it has the same."""
    if before and before[-1].host == child.host and before[-1].priority == child.priority:
        return 0
    return queue_overhead(child.host)


def _is_refetch(request: Request) -> bool:
    """A redirect copies the mark, which then counts only where it leads back."""
    if REFETCH not in request.meta:
        return False
    trail = request.meta.get("redirect_urls")
    return not trail or canonicalize_url(request.url) in map(canonicalize_url, trail)


def _has_downloaders_slot(inflight: InFlight, request: Request) -> bool:
    """Scrapy's downloader writes `download_slot` into `meta`, and a redirect or the spider copies it.

    A slot that the spider chose is another object, even if it is equal.
    """
    noted = (
        inflight.request.meta.get("download_slot") if inflight.request and not inflight.chose_slot else None
    )
    return noted is not None and request.meta["download_slot"] is noted


def _is_replay(inflight: InFlight, output: Raw) -> bool:
    """Whether a failed try of this request has committed the same output."""
    return bool(inflight.stored) and digest(bytes(output)) in inflight.stored
