"""`make bench-overview`: how soon the console shows 2,000 crawls. With `local`, they are in no cluster."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from crawlfleet_frontier.run import Run
from crawlfleet_store.store import open_store
from kit.console import Console, launched_browser
from kit.made_runs import MadeRun
from kit.redis_server import RedisServer
from operator_benchmark import RESTING, make_a_resting_project
from testbed.cluster import running

LAUNCHES, LOADS = 5, 15
UNTIL_DRAWN = """async () => {
    do await new Promise(requestAnimationFrame); while (document.querySelectorAll("tbody th").length < 50);
}"""


def cpu_seconds(console):
    user, system = Path(f"/proc/{console.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def seconds_to_show(page, url):
    started = time.monotonic()
    page.goto(url, wait_until="commit")
    page.evaluate(UNTIL_DRAWN)
    return time.monotonic() - started


def report(title, times):
    print(f"{title}: a median of {median(times):.2f} s, at most {max(times):.2f} s", flush=True)


def first_visit(page, console):
    """Straight after the launch: the seconds to the first rows and to the whole list, and those of CPU."""
    started, cpu = time.monotonic(), cpu_seconds(console)
    first_rows = seconds_to_show(page, console.url())
    page.wait_for_selector("#partial", state="detached", timeout=120_000)
    figures = first_rows, time.monotonic() - started, cpu_seconds(console) - cpu
    assert f"{RESTING:,}" in page.inner_text(".stats")
    return figures


def measure(browser, *options, env=None):
    visits = []
    for _ in range(LAUNCHES):
        with closing(Console(*options, env=env)) as console, browser.new_page() as page:
            visits.append(first_visit(page, console))
    titles = "The first rows after a launch", "The whole list", "The console's CPU for it"
    for title, times in zip(titles, zip(*visits, strict=True), strict=True):
        report(title, times)

    with closing(Console(*options, env=env)) as console, browser.new_page() as page:
        first_visit(page, console)
        for path in ("", "?q=copy-1", "?state=succeeded&page=9"):
            times, cpu = [], cpu_seconds(console)
            for _ in range(LOADS):
                times.append(seconds_to_show(page, console.url(path)))
                time.sleep(0.5)
            report(f"/{path}", times)
            print(f"  The console's CPU for each: {(cpu_seconds(console) - cpu) / LOADS:.2f} s")
    print(f"The machine's load: {os.getloadavg()[0]:.1f}")


def without_a_cluster(folder):
    redis, store = RedisServer(folder / "redis"), open_store(str(folder / "store"), create=True)
    try:
        for number in range(RESTING):
            (run := Run(redis.client, f"copy-{number}", 1)).create()
            MadeRun(run, store).add(number).end()
        with launched_browser() as browser:
            measure(browser, "--redis-url", redis.url)
    finally:
        redis.kill()


def in_a_cluster():
    with running() as cluster, cluster.namespace() as namespace:
        make_a_resting_project(cluster, namespace)
        with launched_browser() as browser:
            measure(browser, "-n", namespace.name, env=cluster.env)


if __name__ == "__main__":
    if sys.argv[1:] == ["local"]:
        with TemporaryDirectory() as temporary:
            without_a_cluster(Path(temporary))
    else:
        in_a_cluster()
