"""FLEET_REVALIDATE on whole sites: what it saves, and what it survives."""

import asyncio
import json
import select
import socket
import threading
from contextlib import suppress
from math import inf
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from aiohttp import web

from crawlfleet_store.store import open_store
from kit import machine
from kit.commands import crawlfleet_in
from kit.datasets import items_in
from kit.sites import tree

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_a_second_run_on_the_python_documentation_downloads_under_a_twentieth(serve, cleanup, tmp_path):
    docs, sent = machine.python_docs(), []

    async def handler(request):
        return web.FileResponse(docs / request.path[1:])

    class Meter(BaseRequestHandler):
        """Counts every byte that the site sends."""

        def handle(self):
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", site.port)) as upstream:
                ends = [self.request, upstream]
                while data := (source := select.select(ends, [], [])[0][0]).recv(65536):
                    sent[-1].append(len(data) if source is upstream else 0)
                    (self.request if source is upstream else upstream).sendall(data)

    site, meter = serve(handler), ThreadingTCPServer(("127.0.0.1", 0), Meter)
    threading.Thread(target=meter.serve_forever, daemon=True).start()
    cleanup(meter.server_close)
    cleanup(meter.shutdown)
    fields = {"title": {"css": "title::text"}, "text": {"css": "body"}}
    spec = {
        "startUrls": [f"http://127.0.0.1:{meter.server_address[1]}/index.html"],
        "rules": {"extract": [{"match": "html$", "fields": fields}]},
        "settings": {"FLEET_REVALIDATE": True, "SCHEDULER_IDLE_BEFORE_CLOSE": 0},
        "workers": {"min": 2, "max": 2},
    }
    crawl = {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": "docs"}, "spec": spec}
    (tmp_path / "crawl.yaml").write_text(json.dumps(crawl))

    def run():
        sent.append([])
        done = crawlfleet_in(
            tmp_path, "run", "crawl.yaml", "--store", "data", "-o", name := f"{len(sent)}.jsonl"
        )
        assert done.returncode == 0, done.stderr
        return sorted((tmp_path / name).read_text().splitlines())

    first, second = run(), run()
    sent = list(map(sum, sent))

    stored = [sum(one.stat().st_size for one in tmp_path.glob(f"data/docs/{n}/*/*.warc.gz")) for n in (1, 2)]
    print(f"{len(first)} pages; bytes sent: {sent}; bytes of WARC: {stored}")
    assert second == first and len(first) > 400
    assert all(json.loads(item)["text"] for item in first)
    assert sent[1] < 0.05 * sent[0] and stored[1] < 0.2 * stored[0]

    assert crawlfleet_in(tmp_path, "runs", "docs", "--delete", 1, "--store", "data").returncode == 0
    replay = crawlfleet_in(tmp_path, "replay", "docs", "--same", "--store", "data")
    assert replay.returncode == 0 and f"{len(first)} items" in replay.stdout, replay


def test_a_run_stays_whole_through_kills_a_deletion_and_a_store_that_refuses(serve, start_fleet, shared_s3):
    pages, statuses, limits = tree(300), [], {"answers": inf, "refuses": False}

    async def handler(request):
        while len(statuses) >= limits["answers"]:
            await asyncio.sleep(0.05)
        is_same = request.headers.get("If-None-Match") == '"1"'
        response = web.Response(status=304) if is_same else await pages(request)
        response.headers["ETag"] = '"1"'
        statuses.append(response.status)
        return response

    async def relay(request):
        is_refused = limits["refuses"] and "/test/1/archive/" in request.path
        return web.Response(status=403) if is_refused else await shared_s3.relayed(request)

    site, url = serve(handler), shared_s3.new_url()
    store, env = (
        open_store(url, shared_s3.variables),
        shared_s3.variables | {"AWS_ENDPOINT_URL": serve(relay).url("")},
    )
    spec = {"startUrls": [site.url("/0")], "store": url, "settings": {"FLEET_REVALIDATE": True}, "env": env}
    start_fleet(**spec).finish()
    wanted = sorted(items_in(store.dataset("test", 1)), key=str)

    statuses.clear()
    limits["answers"] = 60
    second = start_fleet(2, run=2, **spec)
    second.wait_until(lambda: len(statuses) >= 60)
    second.workers[0].kill()
    second.add_worker()
    second.wait_until(lambda: "Joined" in (second.folder / "worker-2.log").read_text())
    store.delete("test", 1)
    limits["answers"] = 150
    second.wait_until(lambda: len(statuses) >= 150)
    assert statuses.count(200) == 0
    limits.update(answers=inf, refuses=True)
    second.finish()

    assert sorted(items_in(store.dataset("test", 2)), key=str) == wanted and len(wanted) == 300
    assert statuses.count(200) > 100 and any("downloads them again" in one for one in second.warnings)
    replay = crawlfleet_in(second.folder, "replay", "test", "--same", "--store", url, env=shared_s3.variables)
    assert replay.returncode == 0 and "300 items" in replay.stdout, replay
