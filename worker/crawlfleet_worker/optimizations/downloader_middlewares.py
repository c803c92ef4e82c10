"""Calls the downloader middlewares in a plain loop, and Scrapy's own without their `spider` warning.

Scrapy wraps each result in a coroutine, and works out the method's full name in case it has to warn.
"""

from collections.abc import Awaitable, Callable
from types import MethodType
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import _InvalidOutput
from scrapy.http import Response
from scrapy.utils import defer, python

from ..interface import FleetContext
from .patching import is_untouched
from .versions import is_checked


def install(crawler: Crawler, fleet: FleetContext) -> None:
    manager: Any = crawler.engine.downloader.middleware
    if is_checked("scrapy") and is_untouched(manager):
        for methods in manager.methods.values():
            for index, method in enumerate(list(methods)):
                if method not in manager._mw_methods_requiring_spider:
                    methods[index] = _without_warning(method)
        chain = QuickChain(manager)
        manager._process_request, manager._process_response = chain.process_request, chain.process_response


def _without_warning(method: Any) -> Any:
    """Scrapy's decorator warns whoever passes a spider, which the manager will not do."""
    is_decorated = getattr(method, "__globals__", {}).get("__name__") == "scrapy.utils.decorators"
    if is_decorated and "check_args" in method.__code__.co_freevars and hasattr(method, "__self__"):
        return MethodType(method.__wrapped__, method.__self__)
    return method


class QuickChain:
    def __init__(self, manager: Any) -> None:
        self._manager = manager

    async def process_request(self, request: Request, download: Callable[[Request], Awaitable[Any]]) -> Any:
        manager = self._manager
        needing_spider = manager._mw_methods_requiring_spider
        for method in manager.methods["process_request"]:
            if needing_spider and method in needing_spider:
                result = method(request=request, spider=manager._spider)
            else:
                result = method(request=request)
            if result is not None and (result := await _awaitable(result, method)) is not None:
                if not isinstance(result, Response | Request):
                    raise _InvalidOutput(
                        f"Middleware {method.__qualname__} must return None, Response or Request, "
                        f"got {result.__class__.__name__}"
                    )
                if result:
                    return result
        return await download(request)

    async def process_response(self, response: Any, request: Request) -> Any:
        if response is None:
            raise TypeError("Received None in process_response")
        if isinstance(response, Request):
            return response
        manager = self._manager
        needing_spider = manager._mw_methods_requiring_spider
        for method in manager.methods["process_response"]:
            if needing_spider and method in needing_spider:
                response = method(request=request, response=response, spider=manager._spider)
            else:
                response = method(request=request, response=response)
            if not isinstance(response, Response):
                if isinstance(response := await _awaitable(response, method), Request):
                    return response
                if not isinstance(response, Response):
                    raise _InvalidOutput(
                        f"Middleware {method.__qualname__} must return Response or Request, "
                        f"got {type(response)}"
                    )
        return response


def _awaitable(result: Any, method: Any) -> Awaitable[Any]:
    return defer.ensure_awaitable(result, _warn=python.global_object_name(method))
