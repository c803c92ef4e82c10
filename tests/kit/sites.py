"""Web sites on loopback that keep a log of what they were asked."""

import asyncio
import threading
import time
from collections import Counter
from dataclasses import dataclass

from aiohttp import web

from .redis_server import free_port


@dataclass
class Hit:
    at: float
    host: str
    path: str
    headers: dict
    at_once: int  # The requests under way for this host, with this one.


def html(title, links=(), body=""):
    anchors = "".join(f'<a href="{link}">{link}</a>' for link in links)
    text = f"<html><head><title>{title}</title></head><body>{body}{anchors}</body></html>"
    return web.Response(text=text, content_type="text/html")


class Site:
    """Serves `handler(request)`, an aiohttp handler, at 127.0.0.1 and any other loopback `hosts`."""

    def __init__(self, handler, hosts=("127.0.0.1",)):
        self.port, self.hits, self.at_once = free_port(), [], Counter()
        self._handler, self._loop = handler, asyncio.new_event_loop()
        self._runner = web.ServerRunner(web.Server(self._serve, loop=self._loop), shutdown_timeout=0.01)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._call(self._start(hosts))

    def url(self, path="/", host="127.0.0.1"):
        return f"http://{host}:{self.port}{path}"

    @property
    def paths(self):
        """How often each page was asked for."""
        return Counter(hit.path for hit in self.hits if hit.path != "/robots.txt")

    def close(self):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self, hosts):
        await self._runner.setup()
        for host in hosts:
            await web.TCPSite(self._runner, host, self.port).start()

    async def _stop(self):
        await self._runner.cleanup()
        for task in (hanging := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*hanging, return_exceptions=True)

    async def _serve(self, request):
        host = request.url.host
        self.at_once[host] += 1
        self.hits.append(Hit(time.time(), host, request.path_qs, dict(request.headers), self.at_once[host]))
        try:
            return await self._handler(request)
        finally:
            self.at_once[host] -= 1


def tree(pages, branches=3, seconds=0):
    """Pages /0 to /N-1, each linked from one other alone: a lost page loses all below it."""

    async def handler(request):
        name = request.path[1:]
        if not name.isdigit() or int(name) >= pages:
            return web.Response(status=404)
        await asyncio.sleep(seconds)
        first = int(name) * branches + 1
        return html(f"Page {name}", [f"/{child}" for child in range(first, min(first + branches, pages))])

    return handler


def trapped(pages, forks=1):
    """A tree whose pages also link into a calendar, where each page leads to so many new ones."""

    async def handler(request):
        section, _, name = request.path[1:].rpartition("/")
        if not name.isdigit():
            return web.Response(status=404)
        if section:
            return html("Calendar", [f"/calendar/{int(name) * forks + n}" for n in range(1, forks + 1)])
        children = range(int(name) * 3 + 1, min(int(name) * 3 + 4, pages))
        return html(f"Page {name}", [*(f"/{child}" for child in children), "/calendar/0"])

    return handler
