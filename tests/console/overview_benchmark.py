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

LOADS = 15
UNTIL_DRAWN = """async () => {
    do await new Promise(requestAnimationFrame); while (document.querySelectorAll("tbody th").length < 50);
}"""


def cpu_seconds(console):
    user, system = Path(f"/proc/{console.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(browser, *options, env=None):
    def seconds_to_show(path):
        started = time.monotonic()
        page.goto(console.url(path), wait_until="commit")
        page.evaluate(UNTIL_DRAWN)
        return time.monotonic() - started

    page, launched = browser.new_page(), time.monotonic()
    with closing(Console(*options, env=env)) as console:
        started, cpu = time.monotonic(), cpu_seconds(console)
        print(f"The launch, until the address is printed: {started - launched:.2f} s")
        print(f"The first rows, straight after it: {seconds_to_show(''):.2f} s")
        print(*page.locator("#partial b").all_inner_texts())
        page.wait_for_selector("#partial", state="detached", timeout=120_000)
        seconds, cpu = time.monotonic() - started, cpu_seconds(console) - cpu
        print(f"The whole list: {seconds:.2f} s, and {cpu:.2f} s of the console's CPU")
        assert f"{RESTING:,}" in page.inner_text(".stats")
        for path in ("", "?q=copy-1", "?state=succeeded&page=9"):
            times, cpu = [], cpu_seconds(console)
            for _ in range(LOADS):
                times.append(seconds_to_show(path))
                time.sleep(0.5)
            cpu = (cpu_seconds(console) - cpu) / LOADS
            spread = f"a median of {median(times):.2f} s, at most {max(times):.2f} s"
            print(f"/{path}: {spread}, and {cpu:.2f} s of the console's CPU for each", flush=True)
        page.close()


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
