"""`make bench-console`: how soon each view of the console shows, and what watching costs a crawl.

It exits with 1 if a part misses its target. `make bench-overview` measures the list of crawls.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser

from crawlfleet_frontier.run import Run
from crawlfleet_store.store import open_store
from kit.console import Console, launched_browser
from kit.waiting import wait_until

from . import console_data, servers, site

_MOST_SECONDS, _MOST_SLOWDOWN = 1, 0.05
_VISITS = 5
_WATCHED = {"Progress": "", "Queue": "queue", "Hosts": "hosts"}
_UNWATCHED = "Nothing"


def _heading(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |", "| --- " * len(cells) + "|", sep="\n", flush=True)


def _cpu_of(process: subprocess.Popen[str]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _time_views(browser: Browser, console: Console, views: dict[str, str]) -> bool:
    """A first screen is there once the page has loaded, and shows no sign of waiting."""
    _heading("View", "First visit, s", "Median, s", "Of that, the answer, s", "Console's CPU, s", "Load")
    is_quick = True
    with closing(browser.new_page()) as page:
        page.set_default_timeout(600_000)
        page.goto(console.url("static/logo.svg"))  # So that no view pays for the browser's start.
        for title, url in views.items():
            times, answers, cpu = [], [], _cpu_of(console.process)
            for _ in range(_VISITS):
                started = time.monotonic()
                if not (reply := page.goto(url)) or not reply.ok:
                    raise RuntimeError(f"{title}: {page.inner_text('main')}")
                page.locator("#content > .state .spinner").first.wait_for(state="detached")
                times.append(time.monotonic() - started)
                answers.append(reply.request.timing["responseEnd"] / 1000)
            cpu = (_cpu_of(console.process) - cpu) / _VISITS
            cells = " | ".join(f"{one:.2f}" for one in (times[0], median(times), median(answers), cpu))
            print(f"| {title} | {cells} | {os.getloadavg()[0]:.1f} |", flush=True)
            is_quick &= max(times[0], median(times)) < _MOST_SECONDS
    return is_quick


def _tabs(browser: Browser, console: Console, crawl: str, title: str) -> dict[str, str]:
    """Every tab that the console has, so that a new view is measured without being listed here."""
    with closing(browser.new_page()) as page:
        page.goto(console.url(f"crawls/{crawl}/runs"))
        links = page.locator(".tabs a").evaluate_all("links => links.map(one => [one.text, one.href])")
    return {f"{title}: {name}": url for name, url in links}


def views(browser: Browser, options: argparse.Namespace) -> bool:
    with servers.redis_server() as (client, port), TemporaryDirectory() as folder:
        store = open_store(folder, create=True)
        for number in (1, 2):  # Two, for the view that compares runs.
            console_data.make_dataset(Run(client, "large", number), store, options.items)
        for crawl, hosts in (("deep", 1), ("broad", options.requests // 10)):
            names = [f"shop-{number}.example" for number in range(hosts)]
            console_data.fill_queue(console_data.filler_of(Run(client, crawl, 1)), options.requests, names)
        with closing(Console("--redis-url", f"redis://127.0.0.1:{port}", "--store", folder)) as console:
            found = _tabs(browser, console, "large", f"{options.items:,} items")
            for title, path in {
                "Last items": f"items?after={options.items - 50}",
                "One item": f"items/{options.items // 2}",
                "Search": "items?q=sku-00000",
            }.items():
                found[f"{options.items:,} items: {title}"] = console.url(f"crawls/large/{path}")
            found |= _tabs(browser, console, "deep", f"{options.requests:,} requests")
            for title, path in {
                "Queue": "queue",
                "Preview": "queue?match=calendar",
                "Hosts": "hosts",
            }.items():
                found[f"The same on many hosts: {title}"] = console.url(f"crawls/broad/{path}")
            return _time_views(browser, console, found)


@contextmanager
def _worker(redis_url: str, folder: str) -> Iterator[subprocess.Popen[str]]:
    port = servers.free_port()
    arguments = [
        f"crawlfleet, {folder}/store",
        "Plain",
        f"http://127.0.0.1:{port}{site.path_of(0)}",
        redis_url,
    ]
    command = [sys.executable, "-m", "benchmarks.contender", *arguments]
    with (
        servers.module("site", "links", 9_000_000, port),
        subprocess.Popen(command, cwd=servers.ROOT, stderr=subprocess.DEVNULL, text=True) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def watching(browser: Browser, options: argparse.Namespace) -> bool:
    """One crawl at full speed, with each live view open in turn, and with none."""
    readings = defaultdict[str, list[tuple[float, ...]]](list)
    with ExitStack() as stack:
        client, port = stack.enter_context(servers.redis_server("--appendonly", "yes"))
        folder, url = stack.enter_context(TemporaryDirectory()), f"redis://127.0.0.1:{port}"
        filler = console_data.filler_of(run := Run(client, "plain", 1))
        run.set_paused(True)
        worker = stack.enter_context(_worker(url, folder))
        wait_until(lambda: run.snapshot().state.seeded, "the worker")  # A long queue would hold start().
        console_data.fill_queue(filler, options.requests, ["127.0.0.1"])
        run.set_paused(False)
        wait_until(lambda: run.snapshot().state.pages > 500, "the crawl's start")
        console = stack.enter_context(closing(Console("--redis-url", url)))
        page = stack.enter_context(closing(browser.new_page()))

        def clocks() -> tuple[float, ...]:
            cpus = _cpu_of(worker), servers.redis_cpu(client), _cpu_of(console.process)
            return time.monotonic(), run.snapshot().state.pages, *cpus

        turns = [_UNWATCHED, *_WATCHED]
        for repetition in range(options.repetitions):
            for title in turns[::-1] if repetition % 2 else turns:  # So that a drift favours none.
                page.goto(
                    console.url(f"crawls/plain/{_WATCHED[title]}") if title in _WATCHED else "about:blank"
                )
                before = clocks()
                page.wait_for_timeout(options.seconds * 1000)
                readings[title].append(
                    (*(b - a for a, b in zip(before, clocks(), strict=True)), os.getloadavg()[0])
                )

    shares = "Redis, % of a core", "Console, % of a core"
    _heading("Open", "Pages a second", "Least", "Most", "Change", "Worker, ms a page", *shares, "Load")
    speeds = {title: [pages / seconds for seconds, pages, *_ in own] for title, own in readings.items()}
    changes = {title: median(own) / median(speeds[_UNWATCHED]) - 1 for title, own in speeds.items()}
    for title, own in readings.items():
        seconds, pages, of_worker, of_redis, of_console, load = map(sum, zip(*own, strict=True))
        rates = " | ".join(f"{pick(speeds[title]):.0f}" for pick in (median, min, max))
        print(
            f"| {title} | {rates} | {changes[title]:+.1%} | {1000 * of_worker / pages:.2f} "
            f"| {100 * of_redis / seconds:.1f} | {100 * of_console / seconds:.1f} | {load / len(own):.1f} |"
        )
    return min(changes.values()) > -_MOST_SLOWDOWN


def main() -> None:
    parts = {part.__name__: part for part in (views, watching)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.console", description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="all of them, unless it is given")
    parser.add_argument("--items", type=int, default=5_000_000)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=15, help="for which a view is watched")
    parser.add_argument("--repetitions", type=int, default=6)
    options = parser.parse_args()
    with launched_browser() as browser:
        missed = [name for name in options.part or parts if not parts[name](browser, options)]
    if missed:
        sys.exit(f"These parts missed their targets: {', '.join(missed)}")


if __name__ == "__main__":
    main()
