"""The sites that the benchmarks crawl: `python -m benchmarks.site KIND PAGES PORT`.

It speaks just enough HTTP to cost a small part of a core. `/report` tells what it has served.
"""

import asyncio
import json
import mimetypes
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast
from urllib.parse import unquote

from . import shop

DOCUMENTATION = Path("/usr/share/doc/python3.11/html")
HOSTS = 1000
LINKS = 20
PARAGRAPH = "<p>Every <b>page</b> of this shop has a few words on what it sells, and on why it is good.</p>"


def path_of(page: int) -> str:
    """With the origin, a URL of 51 characters."""
    return f"/catalog/products/item{page:07}"


def host_of(page: int) -> str:
    return f"127.1.{page % HOSTS // 250}.{page % 250 + 1}"


def generated(kind: str, pages: int, port: int) -> Callable[[str], tuple[str, bytes] | None]:
    """Each page is the child of one other in a tree. Except in `unique`, random links make up 20."""
    text = PARAGRAPH * (550 if kind == "large" else 1)

    def serve(path: str) -> tuple[str, bytes] | None:
        if not path[-7:].isdigit():
            return None
        page = int(path[-7:])
        branches = LINKS if kind == "unique" else 2
        links = list(range(page * branches + 1, min((page + 1) * branches + 1, pages)))
        if kind != "unique":
            links += random.Random(page).sample(range(1, pages), LINKS - len(links))
        origin = (lambda link: f"http://{host_of(link)}:{port}") if kind == "hosts" else (lambda _: "")
        anchors = "".join(f'<a href="{origin(link)}{path_of(link)}">more</a>' for link in links)
        body = f"<html><head><title>Page {page}</title></head><body>{text}{anchors}</body></html>"
        return "text/html; charset=utf-8", body.encode()

    return serve


def documentation(path: str) -> tuple[str, bytes] | None:
    file = DOCUMENTATION / unquote(path.partition("?")[0]).lstrip("/")
    if ".." in file.parts or not file.is_file():
        return None
    return mimetypes.guess_type(file)[0] or "application/octet-stream", file.read_bytes()


async def main(kind: str, pages: int, port: int) -> None:
    def shop_page(path: str) -> tuple[str, bytes] | None:
        return ("text/html; charset=utf-8", body) if (body := shop.page_at(path, pages)) else None

    is_shop, closes = kind.endswith("shop"), kind == "closing-shop"
    serve = (
        shop_page if is_shop else documentation if kind == "documentation" else generated(kind, pages, port)
    )
    headers, tls = (shop.HEADERS, shop.tls()) if is_shop else ("", None)
    if closes:
        headers += "Connection: close\r\n"
    for page in range(pages if is_shop else 0):  # Or the first contender would wait for their making.
        shop_page(shop.path_of(page))
    served: list[str] = []
    times: list[float] = []

    def answer(path: str) -> tuple[str, bytes] | None:
        if path == "/report":
            report = {"paths": served, "seconds": times[-1] - times[0] if times else 0}
            text = json.dumps(report)
            served.clear()
            times.clear()
            return "application/json", text.encode()
        found = serve(path)
        if found and found[0].startswith("text/html"):
            served.append(path)
            times[1:] = [time.monotonic()]
        return found

    class Http(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            self.transport, self.received = cast("asyncio.Transport", transport), b""

        def data_received(self, data: bytes) -> None:
            *requests, self.received = (self.received + data).split(b"\r\n\r\n")
            for request in requests:
                found = answer(request.split(b" ", 2)[1].decode())
                status, (media, body) = "200 OK" if found else "404 Not Found", found or ("text/plain", b"")
                head = f"HTTP/1.1 {status}\r\nContent-Type: {media}\r\nContent-Length: {len(body)}\r\n"
                more = headers if media.startswith("text/html") else ""
                self.transport.write(f"{head}{more}\r\n".encode() + body)
                if closes and more:
                    self.transport.close()

    hosts = ["127.0.0.1", *(map(host_of, range(HOSTS)) if kind == "hosts" else ())]
    server = await asyncio.get_running_loop().create_server(Http, hosts, port, ssl=tls)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
