"""Faults strike `crawlfleet run -o`. One page hangs its callback, and so has no row in the file."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import redis

from kit.redis_server import RedisServer

from .braid import answers
from .outcome import Outcome, plan
from .site import LocalSite

SPIDER = """
import re, scrapy

class Tree(scrapy.Spider):
    name = "tree"

    async def start(self):  # A request of `start_urls` is never filtered, so each run would fetch it.
        yield scrapy.Request(self.start_urls[0])

    def parse(self, response):
        if response.url.endswith("/{hung}"):
            re.match(r"(a+)+$", "a" * 64 + "b")
        yield dict(path="/" + response.url.split("/", 3)[3], at=float(response.headers["X-At"]))
        yield from response.follow_all(css="a")
"""
SETTINGS = {
    "CONCURRENT_REQUESTS_PER_DOMAIN": 200,
    "FLEET_LEASE_SECONDS": 5,
    "FLEET_STALL_SECONDS": 5,
    "SCHEDULER_IDLE_BEFORE_CLOSE": 0,
    "SCHEDULER_PERSIST": True,  # After Ctrl-C, the same command goes on with the crawl.
}
SHARES = dict.fromkeys(
    ("kill_worker", "roll_redis_back", "fill_redis_disk", "fill_output_disk", "press_ctrl_c"), 1
)
FAULTS, PAGES_A_FAULT = 10, 400
PAGE_SECONDS, STALL_SECONDS = 0.2, 120
OLD_FILE = '{"path": "of last night"}\n'
UNLIMITED = (resource.RLIM_INFINITY,) * 2


class Experiment:
    """A site, a Redis and the command, with a method for each fault."""

    def __init__(self, stack: ExitStack, rng: Random, pages: int) -> None:
        self._stack, self._rng, self.forgotten = stack, rng, 0
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="chaos-")))
        self.site = LocalSite(stack)
        self._redis = RedisServer(
            self._folder, "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0", "--loglevel", "nothing"
        )
        stack.callback(self._redis.kill)
        self._client = self._redis.client
        self.output, self.root = self._folder / "items.jsonl", f"/tree/{pages}/{PAGE_SECONDS}/"
        self.hung = rng.randrange(pages // 5 + 1, pages)  # It has no links.

        self.output.write_text(OLD_FILE)
        self._write_manifest()
        self._start_command()

    def kill_worker(self) -> None:
        children = Path(f"/proc/{self.command.pid}/task/{self.command.pid}/children")
        self.wait(children.read_text, "a worker")
        with suppress(ProcessLookupError):
            os.kill(int(self._rng.choice(children.read_text().split())), signal.SIGKILL)

    def roll_redis_back(self) -> None:
        """As a power cut does, this drops the end of the append-only file."""
        size, items = self._append_only_file().stat().st_size, self._stored_items()
        self.wait(lambda: self._stored_items() > items + 20, "more items")
        self.forgotten += self._stored_items() - items
        self._redis.kill()
        os.truncate(self._append_only_file(), size)
        self._redis.start()

    def fill_redis_disk(self) -> None:
        _limit_file_size(self._redis.process, self._append_only_file().stat().st_size + 2000)
        self.wait(lambda: self._client.info()["aof_last_write_status"] == "err", "a failed write")
        time.sleep(2)
        resource.prlimit(self._redis.process.pid, resource.RLIMIT_FSIZE, UNLIMITED)

    def fill_output_disk(self) -> None:
        _limit_file_size(self.command, 100)
        self._expect_exit(2)

    def press_ctrl_c(self) -> None:
        self.command.send_signal(signal.SIGINT)
        self._expect_exit(130)

    def wait(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while time.monotonic() < deadline:
            with suppress(OSError, redis.RedisError):
                if condition():
                    return
            time.sleep(0.05)
        raise self.error(f"{what} did not come within {STALL_SECONDS} s")

    def error(self, cause: str) -> RuntimeError:
        return RuntimeError(f"{cause}\n{(self._folder / 'log').read_text()[-3000:]}")

    def _expect_exit(self, code: int) -> None:
        self.wait(lambda: self.command.poll() is not None, "the command's exit")
        if (self.command.returncode, self.output.read_text()) != (code, OLD_FILE):
            raise self.error(f"exit code {self.command.returncode} for {code}, or the old file was replaced")
        self._start_command()

    def _write_manifest(self) -> None:
        spec = {
            "spider": {"name": "tree", "configMap": "code"},
            "startUrls": [f"{self.site.url}{self.root}0"],
            "settings": SETTINGS,
            "workers": {"min": 3, "max": 3},
        }
        code = {"tree.py": SPIDER.format(hung=self.hung)}
        objects = [
            {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": "tree"}, "spec": spec},
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": code},
        ]
        (self._folder / "crawl.yaml").write_text("\n---\n".join(map(json.dumps, objects)))

    def _start_command(self) -> None:
        run = ("--redis-url", self._redis.url, "run", "crawl.yaml", "-o", self.output)
        self.command = self._start(sys.executable, "-m", "crawlfleet_cli", *run)

    def _start(self, *command: object) -> subprocess.Popen[bytes]:
        """Its output goes through a pipe, which no limit on files' size reaches."""
        with (self._folder / "log").open("a") as log:
            copier = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log)
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self._folder,
            stdout=copier.stdin,
            stderr=copier.stdin,
            restore_signals=False,
        )  # So SIGXFSZ stays ignored, as Python has it, and a write past the limit fails as on a full disk.
        self._stack.enter_context(copier)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def _append_only_file(self) -> Path:
        return next(self._folder.glob("appendonlydir/*.incr.aof"))

    def _stored_items(self) -> int:
        states: Any = self._client.mget(self._client.keys("crawlfleet:*:state"))
        return sum(json.loads(state)["items"] for state in states)


def _limit_file_size(process: subprocess.Popen[bytes], size: int) -> None:
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def prepared(*, control: bool) -> nullcontext[Callable[[int, int], Outcome]]:
    return nullcontext(crawl)


def crawl(seed: int, faults: int) -> Outcome:
    """Time is counted in the site's hits, so a seed means the same on a fast machine and a slow one."""
    rng, pages = Random(seed), faults * PAGES_A_FAULT
    with ExitStack() as stack:
        experiment = Experiment(stack, rng, pages)
        count_hits = experiment.site.count_hits
        for fault in (planned := plan(rng, SHARES, faults)):
            target = count_hits() + rng.randint(50, PAGES_A_FAULT // 2)
            experiment.wait(lambda: count_hits() >= target, "the next pages")  # noqa: B023
            getattr(experiment, fault)()
        while (code := experiment.command.poll()) is None:
            hits = count_hits()
            experiment.wait(
                lambda: count_hits() > hits or experiment.command.poll() is not None,  # noqa: B023
                "the end of the crawl",
            )
            time.sleep(0.5)
        if code:
            raise experiment.error(f"the last command exited with {code}")
        return Outcome(
            pages={f"{experiment.root}{page}" for page in range(pages) if page != experiment.hung},
            ledger=experiment.site.ledger(),
            outputs={"file": answers(map(json.loads, experiment.output.read_text().splitlines()))},
            figures=Counter({**Counter(sorted(planned)), "Items that Redis forgot": experiment.forgotten}),
        )
