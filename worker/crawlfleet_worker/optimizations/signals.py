"""Does not send a signal that has no receiver, as most of a page's signals have none."""

from typing import Any

from pydispatch import dispatcher
from scrapy.crawler import Crawler

from ..interface import FleetContext
from .patching import wrap


def install(crawler: Crawler, fleet: FleetContext) -> None:
    connections, anything, nothing = dispatcher.connections, dispatcher.Any, dict[object, object]()
    own_id, any_id = id(crawler), id(anything)

    def wrapper(real: Any) -> Any:
        def send(signal: object, **arguments: Any) -> Any:
            # A receiver may be connected at any time.
            own, others = connections.get(own_id, nothing), connections.get(any_id, nothing)
            is_heard = signal in own or anything in own or signal in others or anything in others
            return real(signal, **arguments) if is_heard or "sender" in arguments else []

        return send

    wrap(crawler.signals, "send_catch_log", wrapper)
