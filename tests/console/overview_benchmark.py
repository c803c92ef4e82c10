"""`make bench-overview`: how soon the console shows 2,000 crawls. With `local`, they are in no cluster."""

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


def measure(browser, *options, env=None):
    def seconds_to_show(path):
        started = time.monotonic()
        page.goto(console.url(path), wait_until="commit")
        page.evaluate(UNTIL_DRAWN)
        return time.monotonic() - started

    page = browser.new_page()
    with closing(Console(*options, env=env)) as console:
        print(f"The first list, straight after the launch: {seconds_to_show(''):.2f} s")
        assert f"{RESTING:,}" in page.inner_text(".stats")
        for path in ("", "?q=copy-1", "?state=succeeded&page=9"):
            times = []
            for _ in range(LOADS):
                times.append(seconds_to_show(path))
                time.sleep(0.5)
            print(f"/{path}: a median of {median(times):.2f} s, at most {max(times):.2f} s", flush=True)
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
