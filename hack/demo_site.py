"""A web site to crawl. It runs as a pod in the stock image, or anywhere: `python hack/demo_site.py`.

/shop/                a catalogue of 600 products, 20 a page; /shop/SECONDS/ takes that long a page
/rename-prices        from then on, the shop's prices have the class `amount`
/tree/PAGES/0         pages that are each linked from one other alone, so a lost page loses all below it
/chain/PAGES/0        pages that each link to the next alone; both also as /tree/PAGES/SECONDS/0
/braid/NAME/WIDTH/SECONDS/0
                      a tree of WIDTH pages, each of which begins an endless chain
/end-braid/NAME       gives that braid an end, and answers how many pages it has
/script               a page whose content only a script writes
/guarded/0            a chain of 5 pages, each behind an image code; the last one's image is blank
/files/               the files in /srv/files
/hits                 JSON: the time, client address and path of each request so far; /hits/count

Each answer has that time in its header X-At.
"""

import argparse
import asyncio
import random
import struct
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

PRODUCTS, PRODUCTS_A_PAGE = 600, 20
COLOURS = ("Amber", "Cobalt", "Crimson", "Ivory", "Jade", "Slate")
THINGS = ("kettle", "lamp", "mug", "rug", "stool", "teapot", "vase")
BRANCHES = {"tree": 5, "chain": 1}
SECONDS = r"{seconds:\d+(?:\.\d+)?}"
GUARDED = 5
LETTERS = {
    "E": "##### #.... #.... ####. #.... #.... #####",
    "F": "##### #.... #.... ####. #.... #.... #....",
    "H": "#...# #...# #...# ##### #...# #...# #...#",
    "L": "#.... #.... #.... #.... #.... #.... #####",
    "P": "####. #...# #...# ####. #.... #.... #....",
    "T": "##### ..#.. ..#.. ..#.. ..#.. ..#.. ..#..",
}
PRICE_CLASSES = web.AppKey("price classes", list[str])  # The last one holds.
HITS = web.AppKey("hits", list[dict[str, object]])
BRAID_SIZES = web.AppKey("braid sizes", dict[str, int])

routes = web.RouteTableDef()


def page(title: str, body: str = "", links: Iterable[object] = ()) -> web.Response:
    anchors = "".join(f'<a href="{link}">{link}</a> ' for link in links)
    text = f"<!doctype html><title>{title}</title><h1>{title}</h1>{body}{anchors}"
    return web.Response(text=text, content_type="text/html")


def number(request: web.Request, limit: int) -> int:
    if (value := int(request.match_info.get("number", 0))) >= limit:
        raise web.HTTPNotFound
    return value


@routes.get("/shop/")
@routes.get(f"/shop/{SECONDS}/")
async def shop(request: web.Request) -> web.Response:
    return page("Shop", links=(f"catalog/{index}" for index in range(PRODUCTS // PRODUCTS_A_PAGE)))


@routes.get(r"/shop/catalog/{number:\d+}")
@routes.get(rf"/shop/{SECONDS}/catalog/{{number:\d+}}")
async def catalog(request: web.Request) -> web.Response:
    first = number(request, PRODUCTS // PRODUCTS_A_PAGE) * PRODUCTS_A_PAGE
    return page("Catalogue", links=(f"../product/{index}" for index in range(first, first + PRODUCTS_A_PAGE)))


@routes.get(r"/shop/product/{number:\d+}")
@routes.get(rf"/shop/{SECONDS}/product/{{number:\d+}}")
async def product(request: web.Request) -> web.Response:
    index = number(request, PRODUCTS)
    colour, thing = COLOURS[index % len(COLOURS)], THINGS[index % len(THINGS)]
    price = f'<p class="{request.app[PRICE_CLASSES][-1]}">{5 + index * 7 % 90}.50</p>'
    body = f'{price}<a rel="tag">{colour}</a><a rel="tag">{thing}</a>'
    return page(f"{colour} {thing} {index}", body, [f"../catalog/{index // PRODUCTS_A_PAGE}"])


@routes.get("/rename-prices")
async def rename_prices(request: web.Request) -> web.Response:
    request.app[PRICE_CLASSES].append("amount")
    return page("Renamed")


@routes.get(r"/{shape:tree|chain}/{pages:\d+}/{number:\d+}")
@routes.get(rf"/{{shape:tree|chain}}/{{pages:\d+}}/{SECONDS}/{{number:\d+}}")
async def tree(request: web.Request) -> web.Response:
    pages, branches = int(request.match_info["pages"]), BRANCHES[request.match_info["shape"]]
    index = number(request, pages)
    first = index * branches + 1
    return page(f"Page {index}", links=range(first, min(first + branches, pages)))


@routes.get(rf"/braid/{{name}}/{{width:\d+}}/{SECONDS}/{{number:\d+}}")
async def braid(request: web.Request) -> web.Response:
    width, size = (
        int(request.match_info["width"]),
        request.app[BRAID_SIZES].get(request.match_info["name"], 2**63),
    )
    index, branches = number(request, size), BRANCHES["tree"]
    below = range(index * branches + 1, min((index + 1) * branches + 1, width))
    return page(f"Page {index}", links=(link for link in (*below, index + width) if link < size))


@routes.get("/end-braid/{name}")
async def end_braid(request: web.Request) -> web.Response:
    """The end lies past every link that has been served."""
    name = request.match_info["name"]
    served = (str(hit["path"]).split("/") for hit in request.app[HITS])
    last = max(int(path[5]) + int(path[3]) for path in served if path[1:3] == ["braid", name])
    return web.json_response(request.app[BRAID_SIZES].setdefault(name, last + 1))


@routes.get("/script")
async def script(request: web.Request) -> web.Response:
    writing = "document.getElementById('content').textContent = ['Written', 'by', 'a', 'script'].join(' ')"
    return page("Script", f'<p id="content"></p><script>{writing}</script>')


def code_for(index: int) -> str:
    return "".join(random.Random(index).sample(list(LETTERS), 5))


@routes.get(r"/guarded/{number:\d+}")
async def guarded(request: web.Request) -> web.Response:
    index = number(request, GUARDED)
    if request.query.get("code") != code_for(index):
        return page("Are you human?", f'<form><img id="captcha" src="{index}.png"><input name="code"></form>')
    return page(f"Guarded page {index}", links=range(index + 1, GUARDED)[:1])


@routes.get(r"/guarded/{number:\d+}.png")
async def captcha(request: web.Request) -> web.Response:
    index, scale, margin = number(request, GUARDED), 4, [""] * 3
    code = code_for(index) if index < GUARDED - 1 else ""
    lines = [*margin, *("..".join(LETTERS[one].split()[y] for one in code) for y in range(7)), *margin]
    rows = [bytes(255 * (dot != "#") for dot in line.center(40) for _ in range(scale)) for line in lines]
    chunks = (
        b"IHDR" + struct.pack(">IIB4x", len(rows[0]), len(rows) * scale, 8),
        b"IDAT" + zlib.compress(b"".join((b"\0" + row) * scale for row in rows)),
        b"IEND",
    )
    body = b"".join((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return web.Response(body=b"\x89PNG\r\n\x1a\n" + body, content_type="image/png")


@routes.get("/hits")
async def hits(request: web.Request) -> web.Response:
    return web.json_response(request.app[HITS])


@routes.get("/hits/count")
async def count_hits(request: web.Request) -> web.Response:
    return web.json_response(len(request.app[HITS]))


@web.middleware
async def log_and_delay(request: web.Request, handler: Handler) -> web.StreamResponse:
    at = time.time()
    if not request.path.startswith(("/hits", "/end-braid")):
        request.app[HITS].append({"at": at, "client": request.remote, "path": request.path_qs})
    await asyncio.sleep(float(request.match_info.get("seconds", 0)))
    response = await handler(request)
    response.headers["X-At"] = repr(at)
    return response


def application(files: Path = Path("/srv/files")) -> web.Application:
    app = web.Application(middlewares=[log_and_delay])
    app[HITS], app[PRICE_CLASSES], app[BRAID_SIZES] = [], ["price"], {}
    app.add_routes(routes)
    if files.is_dir():
        app.router.add_static("/files", files)
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    args = parser.parse_args()
    web.run_app(application(), host=args.host, port=args.port, access_log=None, shutdown_timeout=0)
