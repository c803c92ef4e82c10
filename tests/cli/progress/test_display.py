"""What `run` and `watch` show of a run's troubles."""

import io
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from crawlfleet._progress.probe import Progress
from crawlfleet_cli.progress.display import display
from crawlfleet_frontier.memory_use import MemoryUse
from crawlfleet_frontier.messages import Count
from crawlfleet_frontier.summary import Summary
from kit.sites import tree


def test_a_run_whose_every_product_page_is_refused_fails_and_says_why(crawlfleet, serve):
    listing = tree(21, branches=20)

    async def handler(request):
        return await listing(request) if request.path == "/0" else web.Response(status=403)

    spec = {
        "startUrls": [serve(handler).url("/0")],
        "rules": {"extract": [{"match": "/[1-9][0-9]?$", "fields": {"name": {"css": "h1::text"}}}]},
        "settings": {"SCHEDULER_IDLE_BEFORE_CLOSE": 0},
    }
    head = {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": "shop"}}
    Path("crawl.yaml").write_text(yaml.safe_dump(head | {"spec": spec}))

    code, _, err = crawlfleet("run", "crawl.yaml")

    assert (code, "shop Failed (NoItems)" in err, "20 of 21 requests met a refusal" in err) == (1, True, True)
    assert "\nResponses: 1 HTTP 200, 20 HTTP 403\nBlocked by: 127.0.0.1 (20). The first: HTTP 403" in err


@pytest.mark.parametrize("live", [False, True])
def test_a_run_shows_what_fills_redis(live):
    use = MemoryUse(*(size * 2**20 for size in (120, 307, 100, 18)))
    with display("shop", stream := io.StringIO(), live=live) as show:
        show(Progress("Running", memory=use))

    assert "120 MB of 307 MB: queue 100 MB, seen set 18 MB, other 2.0 MB" in stream.getvalue()


@pytest.mark.parametrize("live", [False, True])
def test_troubles_show_during_a_run_and_whole_at_its_end_as_plain_text(live):
    error = Count("KeyError", 3, "shop.py:7", "[red]\x1b[2J", traceback='File "shop.py", line 7, in parse')
    summary = Summary(exceptions=(error,), blocked_hosts=(Count("shop.test", 9),), warnings=("Mind this.",))
    during, after = io.StringIO(), io.StringIO()
    for stream, phase in ((during, "Running"), (after, "Succeeded")):
        with display("shop", stream, live=live) as show:
            show(Progress(phase, summary=summary))

    assert "Blocked by: shop.test (9)" in during.getvalue()
    assert (
        "Exception: KeyError at shop.py:7 (3). The first: [red]\\u001b[2J\n"
        '  File "shop.py", line 7, in parse\nWarning: Mind this.\n'
    ) in after.getvalue()
