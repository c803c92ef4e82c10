"""Looks hosts up as Scrapy's client does, so that the project's resolver and DNS settings hold."""

import asyncio
from typing import Any

from scrapy.exceptions import CannotResolveHostError
from twisted.internet.error import DNSLookupError

from ...runtime import eventloop


async def addresses_of(host: str, port: int, timeout: float) -> list[str]:
    """Raises `TimeoutError` after `timeout` seconds."""
    receiver = _Receiver()
    eventloop.reactor().nameResolver.resolveHostName(receiver, host, port)
    if not receiver.complete.done():
        await asyncio.wait_for(asyncio.shield(receiver.complete), timeout)
    if not receiver.addresses:
        raise CannotResolveHostError(str(DNSLookupError(f"no results for hostname lookup: {host}")))
    return receiver.addresses


class _Receiver:
    """Twisted's `IResolutionReceiver`."""

    def __init__(self) -> None:
        self.addresses: list[str] = []
        self.complete = asyncio.get_running_loop().create_future()

    def resolutionBegan(self, resolution: object) -> None:
        pass

    def addressResolved(self, address: Any) -> None:
        self.addresses.append(f"[{address.host}]" if ":" in address.host else address.host)

    def resolutionComplete(self) -> None:
        self.complete.set_result(None)
