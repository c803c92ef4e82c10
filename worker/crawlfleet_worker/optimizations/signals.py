"""Skips a signal that has no receiver, and calls receivers that are Scrapy's or ours directly.

A signal that the user's code listens to takes the usual path, on which the watchdog times each receiver.
"""

import asyncio
import inspect
import logging
from collections.abc import Callable
from typing import Any

from pydispatch import dispatcher
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.utils import signal as scrapys_sender
from scrapy.utils.reactor import is_asyncio_reactor_installed
from twisted.python.failure import Failure

from ..interface import FleetContext
from .patching import is_scrapys, is_stock, is_untouched
from .versions import is_checked

logger = logging.getLogger(scrapys_sender.__name__)

_CONNECTIONS: dict[int, dict[object, list[Any]]] = dispatcher.connections
_ANY, _ANY_SENDER = dispatcher.Any, id(dispatcher.Any)
_NOTHING: dict[object, list[Any]] = {}

Plan = list[tuple[Callable[[], Any], tuple[str, ...]]]  # Each receiver's weak reference, and its parameters.


def install(crawler: Crawler, fleet: FleetContext) -> None:
    manager: Any = crawler.signals
    if is_checked("scrapy") and is_untouched(manager) and is_stock(vars(scrapys_sender)["robustApply"]):
        sender = QuickSender(manager)
        manager.send_catch_log = sender.send
        if is_asyncio_reactor_installed():
            manager.send_catch_log_async = sender.send_async


def is_heard(sender: object, signal: object) -> bool:
    """A receiver may be connected at any time, so the answer holds only for now."""
    own, others = _CONNECTIONS.get(id(sender), _NOTHING), _CONNECTIONS.get(_ANY_SENDER, _NOTHING)
    return signal in own or _ANY in own or signal in others or _ANY in others


class QuickSender:
    def __init__(self, manager: Any) -> None:
        self._sender = manager.sender
        self._send, self._send_async = manager.send_catch_log, manager.send_catch_log_async
        self._plans: dict[object, tuple[list[Any], Plan | None]] = {}

    def send(self, signal: object, **named: Any) -> Any:
        if "sender" in named or (plan := self._plan(signal)) is None:
            return self._send(signal, **named)
        return self._follow(plan, named, Failure, StopDownload) if plan else []

    async def send_async(self, signal: object, **named: Any) -> Any:
        """Scrapy runs each receiver in a task of its own, which starts in the event loop's next turn."""
        if signal is not signals.item_scraped or "sender" in named or not (plan := self._plan(signal)):
            return await self._send_async(signal, **named)
        await asyncio.sleep(0)
        return self._follow(plan, named, lambda error: error)

    def _plan(self, signal: object) -> Plan | None:
        """None if the signal has to take the usual path."""
        own, others = _CONNECTIONS.get(id(self._sender), _NOTHING), _CONNECTIONS.get(_ANY_SENDER, _NOTHING)
        if _ANY in own or signal in others or _ANY in others:
            return None
        if (references := own.get(signal)) is None:
            return []
        if (known := self._plans.get(signal)) is None or known[0] != references:
            known = self._plans[signal] = list(references), _plan_for(references)
        return known[1]

    @staticmethod
    def _follow(plan: Plan, named: dict[str, Any], as_result: Any, *unlogged: type[Exception]) -> list[Any]:
        results = []
        for reference, parameters in plan:
            if (receiver := reference()) is None:
                continue
            try:
                result = receiver(**{name: named[name] for name in parameters if name in named})
            except Exception as error:
                result, expected = as_result(error), named.get("dont_log", ())
                expected = tuple(expected) if isinstance(expected, list) else expected
                if not isinstance(error, (expected, unlogged)):
                    message, extra = (
                        "Error caught on signal handler: %(receiver)s",
                        {"spider": named.get("spider")},
                    )
                    logger.error(message, {"receiver": receiver}, exc_info=True, extra=extra)
            results.append((receiver, result))
        return results


def _plan_for(references: list[Any]) -> Plan | None:
    plan: Plan = []
    for reference in references:
        receiver = reference() if isinstance(reference, dispatcher.WEAKREF_TYPES) else None
        if not (inspect.ismethod(receiver) and is_scrapys(receiver) and is_stock(receiver)):
            return None
        code = receiver.__code__
        parameters = code.co_varnames[1 : code.co_argcount]
        if code.co_flags & (inspect.CO_VARKEYWORDS | inspect.CO_COROUTINE) or {"signal", "sender"} & {
            *parameters
        }:
            return None
        plan.append((reference, parameters))
    return plan
