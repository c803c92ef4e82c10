"""Scrapy's HTTP client and the fast one, in a process of their own because they need a reactor."""

import asyncio
import logging
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Outcome:
    """All that a project can see of one download."""

    response: dict | None = None
    error: type | None = None
    signals: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    has_latency: bool = False
    message: str = field(default="", compare=False)
    is_left_to_scrapy: bool = field(default=False, compare=False)
    sockets: int = field(default=0, compare=False)  # Those that the process has open afterwards.


class Clients:
    def __init__(self, env):
        command = [sys.executable, "-c", "from kit import clients; clients.serve()"]
        self._process = subprocess.Popen(
            command, cwd=Path(__file__).parents[1], env=os.environ | env, stdin=-1, stdout=-1
        )

    def download(self, client, *requests, settings=None, stop=None, at_once=False):
        """Each request is the arguments of a `Request`. `stop` is a signal's name and `StopDownload.fail`."""
        pickle.dump((client, requests, settings or {}, stop, at_once), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def close(self):
        self._process.kill()
        self._process.communicate()


def serve():
    from scrapy.utils.reactor import install_reactor

    install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
    from twisted.internet import reactor

    async def answer_all():
        try:
            while True:
                job = await asyncio.to_thread(pickle.load, sys.stdin.buffer)
                pickle.dump(await _download_all(*job), sys.stdout.buffer)
                sys.stdout.flush()
        except Exception:
            logging.exception("The clients' process failed")
            os._exit(1)

    tasks = []
    reactor.callLater(0, lambda: tasks.append(asyncio.ensure_future(answer_all())))
    reactor.run()


class _Resolver:
    """Knows the names under .test alone, so no test asks a real name server."""

    def getHostByName(self, name, timeout=()):
        from twisted.internet import defer, error, reactor, task

        if name == "slow.test":
            return defer.Deferred()
        if name.endswith(".test"):
            return task.deferLater(reactor, 0, lambda: "127.0.0.1")
        return defer.succeed(name) if name == "127.0.0.1" else defer.fail(error.DNSLookupError(name))


async def _download_all(client, requests, settings, stop, at_once):
    from scrapy import Request, Spider, signals
    from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
    from scrapy.exceptions import StopDownload
    from scrapy.utils.test import get_crawler
    from twisted.internet import interfaces, reactor
    from zope.interface import classImplements

    from crawlfleet_worker.optimizations.fast_http.handler import FastDownloadHandler

    classImplements(_Resolver, interfaces.IResolverSimple)
    reactor.installResolver(_Resolver())
    crawler = get_crawler(Spider, {"EXTENSIONS_BASE": {}} | settings)
    crawler.spider = Spider("test")
    handler = {"scrapy": HTTP11DownloadHandler, "fast": FastDownloadHandler}[client](crawler)
    outcomes = {Request(**arguments): Outcome() for arguments in requests}

    def on_headers(headers, body_length, request):
        outcomes[request].signals += [list(headers.items()), str(body_length), b""]
        if stop and stop[0] == "headers_received":
            raise StopDownload(fail=stop[1])

    def on_bytes(data, request):
        outcomes[request].signals[-1] += data
        if stop and stop[0] == "bytes_received":
            raise StopDownload(fail=stop[1])

    crawler.signals.connect(on_headers, signals.headers_received)
    crawler.signals.connect(on_bytes, signals.bytes_received)

    async def download(request, outcome):
        def note(record):
            outcome.warnings.append(record.getMessage())

        (logger := logging.getLogger(HTTP11DownloadHandler.__module__)).addFilter(note)
        crawler.stats.clear_stats()
        try:
            async with asyncio.timeout(request.meta.get("cancel_after")):
                outcome.response = _plain(await handler.download_request(request))
        except Exception as error:
            outcome.error, outcome.message = type(error), str(error)
            outcome.response = _plain(error.response) if isinstance(error, StopDownload) else None
        logger.removeFilter(note)
        outcome.has_latency = "download_latency" in request.meta
        outcome.is_left_to_scrapy = bool(crawler.stats.get_value("fast_http/left_to_scrapy"))
        outcome.sockets = sum(one.is_socket() for one in Path("/proc/self/fd").iterdir())

    downloads = [download(*pair) for pair in outcomes.items()]
    for one in [asyncio.gather(*downloads)] if at_once else downloads:
        await one
    await handler.close()
    return list(outcomes.values())


def _plain(response):
    names = ("url", "status", "body", "flags", "protocol", "ip_address")
    certificate = response.certificate
    return {name: getattr(response, name) for name in names} | {
        "class": type(response),
        "headers": list(response.headers.items()),
        "certificate": certificate and certificate.dumpPEM(),
        "certificate as text": repr(certificate),
    }
