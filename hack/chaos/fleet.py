"""Faults strike three workers, Redis, an S3 server and PostgreSQL, each at a chosen moment of the work."""

import json
import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from crawlfleet_frontier import memory_use, server
from crawlfleet_frontier.errors import Unreachable
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.state import State
from crawlfleet_store.store import open_store
from kit.commands import crawlfleet_in
from kit.fleets import write_files
from kit.postgres import PostgresServer
from kit.redis_server import RedisServer
from kit.stores import S3Server

from . import braid, moments
from .forked import Trap, Worker
from .outcome import Outcome, plan
from .site import LocalSite

FAULTS = 220  # Of which 200 are kills.
SHARES = {
    "kill_worker": 10,
    "kill_leader": 5,
    "kill_mover": 20,
    "kill_redis": 5,
    "roll_redis_back": 7,
    "kill_store": 1,
    "kill_postgres": 2,
    "freeze_leader": 1,
    "freeze_mover": 4,
}
_CRAWL, _WORKERS, _MAXMEMORY = "test", 3, 12 * 2**20
_AIM_SECONDS, _STALL_SECONDS = 8, 90
_PROJECT = {
    "scrapy.cfg": "[settings]\ndefault = settings",
    "settings.py": "SPIDER_MODULES = ['spider']",
    "spider.py": braid.SPIDER,
}


class Stalled(Exception):
    pass


class Experiment:
    """The servers and the workers, with a method for each fault."""

    def __init__(self, stack: ExitStack, rng: Random, *, is_fenced: bool) -> None:
        self._rng, self._is_fenced, self.figures = rng, is_fenced, Counter[str]()
        self._folder = folder = Path(stack.enter_context(TemporaryDirectory(prefix="chaos-")))
        self._site, self._trap, self._root = LocalSite(stack), Trap(folder), braid.root(_CRAWL, _MAXMEMORY)
        options = (
            "--maxmemory",
            str(_MAXMEMORY),
            "--appendonly",
            "yes",
            "--auto-aof-rewrite-percentage",
            "0",
        )
        self._redis = RedisServer(folder / "redis", *options)
        stack.callback(self._redis.kill)
        self._s3 = S3Server(folder / "s3")
        stack.callback(self._s3.kill)
        self._postgres = PostgresServer(folder / "postgres")
        stack.callback(self._postgres.kill)
        self._store = open_store(self._s3.url, self._s3.variables, create=True)
        self._env = {f"FLEET_STORE_{name}": value for name, value in self._s3.variables.items()}

        assignment = {
            "crawl": _CRAWL,
            "name": _CRAWL,
            "run": 1,
            "spider": {"name": "test", "code": str(folder / "code")},
            "startUrls": [f"{self._site.url}{self._root}0"],
            "store": self._s3.url,
            "settings": braid.SETTINGS | {"FLEET_POSTGRES_URL": self._postgres.url},
        }
        write_files(folder / "code", _PROJECT)
        (folder / "assignment.json").write_text(json.dumps(assignment))
        self._run = Run(server.connect(self._redis.url), _CRAWL, 1)
        self._run.create()
        self._workers, self._names = dict[str, Worker](), (f"worker-{number}" for number in count())
        stack.callback(self._kill_workers)
        for _ in range(_WORKERS):
            self._start(next(self._names))

    def strike(self, fault: str) -> None:
        """It waits until no request is a suspect: one that sees four deaths is rightly given up."""
        pages = self._state().pages + self._rng.randint(1, 15)
        self._wait(
            lambda: (state := self._state()).pages >= pages and not (state.suspects or state.alone),
            f"the pages before {fault}",
        )
        getattr(self, fault)()
        self.figures[fault] += 1

    def kill_worker(self) -> None:
        self._replace(self._catch("Kills", "commit"))

    def kill_leader(self) -> None:
        self._replace(self._catch("Kills", "hand-over"))

    def kill_mover(self) -> None:
        self._replace(self._catch("Kills", "spill", "refill"))

    def freeze_leader(self) -> None:
        """It wakes in the middle of its step, once another leader has had time to do the same work."""
        worker = self._catch("Freezes", "hand-over")
        self._wait(lambda: self._state().leader not in (None, worker.name), "another leader")
        time.sleep(self._rng.uniform(0, 2))
        worker.signal(signal.SIGCONT)

    def freeze_mover(self) -> None:
        worker = self._catch("Freezes", "spill", "refill")
        time.sleep(moments.LOCK_SECONDS + self._rng.uniform(1, 3))
        worker.signal(signal.SIGCONT)

    def kill_redis(self) -> None:
        self._kill_server(self._redis)
        self._redis.start()
        self._compact_redis()

    def roll_redis_back(self) -> None:
        """As a power cut does, this drops the end of the append-only file, with the mover's last steps."""
        log = max(self._redis.folder.glob("appendonlydir/*.incr.aof"), key=os.path.getmtime)
        size = log.stat().st_size
        self._kill_server(self._redis)
        os.truncate(log, size)
        self._redis.start()
        self._compact_redis()

    def kill_store(self) -> None:
        self._kill_server(self._s3)
        self._s3.start()

    def kill_postgres(self) -> None:
        self._postgres.kill()
        self._postgres.start()

    def finish(self) -> None:
        self._site.end_braid(_CRAWL)
        while (state := self._state()).phase != "done":
            self._wait(lambda: _progress(self._state()) != _progress(state), "the end of the run")

    def outcome(self, stall: Stalled | None = None) -> Outcome:
        """Of a run that has stalled, only the table can be read."""
        self._kill_workers()
        pages = {f"{self._root}{number}" for number in range(self._site.end_braid(_CRAWL))}
        table = braid.answers(row for (row,) in self._postgres.query("SELECT item FROM test"))
        outcome = Outcome(
            pages, self._site.ledger(), {"table": table}, Counter(dict(sorted(self.figures.items())))
        )
        if stall:
            outcome.findings.append(str(stall))
            return outcome
        braid.add_stored(outcome, self._store, _CRAWL)

        file = self._folder / "replayed.jsonl"
        arguments = ("replay", _CRAWL, "--store", self._s3.url, "-o", file)
        replay = crawlfleet_in(self._folder / "code", *arguments, env=self._env)
        if replay.returncode or self._site.count_hits() != len(outcome.ledger):
            outcome.findings.append(f"the replay failed, or asked the site: {replay.stderr[-1000:]}")
        else:
            outcome.outputs["replay"] = braid.answers(map(json.loads, file.read_bytes().splitlines()))
        return outcome

    def _catch(self, figure: str, *choices: str) -> Worker:
        """A worker that has stopped at one of those moments or, if none comes, the leader."""
        moment = self._rng.choice(choices)
        if not (name := self._trap.catch(moment, self._rng.randrange(2), _AIM_SECONDS)):
            name, moment = self._wait(self._live_leader, "a leader"), "moment left to chance"
            self._workers[name].signal(signal.SIGSTOP)
        self.figures[f"{figure} in a {moment}"] += 1
        return self._workers[name]

    def _live_leader(self) -> str | None:
        return leader if (leader := self._state().leader) in self._workers else None

    def _kill_server(self, victim: Any) -> None:
        worker = self._catch("Kills", "spill", "refill")
        victim.kill()
        worker.signal(signal.SIGCONT)

    def _compact_redis(self) -> None:
        """Or each start would take longer than the last."""
        client = self._redis.client
        client.bgrewriteaof()
        self._wait(lambda: not client.info("persistence")["aof_rewrite_in_progress"], "the rewrite")

    def _replace(self, worker: Worker) -> None:
        """Mostly under its name, as in a restarted container. Under a new one, its leases must run out."""
        self._workers.pop(worker.name).kill()
        self._start(worker.name if self._rng.random() < 0.8 else next(self._names))

    def _start(self, name: str) -> None:
        env = self._env | {"FLEET_REDIS_URL": self._redis.url}
        self._workers[name] = Worker(name, self._folder, env, is_fenced=self._is_fenced)

    def _kill_workers(self) -> None:
        while self._workers:
            self._workers.popitem()[1].kill()

    def _state(self) -> State:
        with suppress(Unreachable):  # The connection may be older than this Redis.
            return self._run.snapshot().state
        return self._run.snapshot().state

    def _wait(self, condition: Callable[[], Any], what: str) -> Any:
        deadline = time.monotonic() + _STALL_SECONDS
        while not (value := condition()):
            for name in [name for name, worker in self._workers.items() if not worker.process.is_alive()]:
                self.figures["Workers that ended by themselves"] += 1
                self._start(name)
            if time.monotonic() > deadline or self._state().phase == "done":
                if value := condition():
                    break
                raise Stalled(f"{what} did not come\n{self._explain()}\n")
            time.sleep(0.05)
        return value

    def _explain(self) -> str:
        lines = (
            line
            for name in self._workers
            for line in (self._folder / f"{name}.log").read_text().splitlines()[-3:]
        )
        return "\n".join([*lines, str(self._state()), str(memory_use.read(self._run))])


def _progress(state: State) -> tuple[int, str]:
    return state.pages, state.phase


def prepared(*, control: bool) -> nullcontext[Callable[[int, int], Outcome]]:
    return nullcontext(partial(crawl, is_fenced=not control))


def crawl(seed: int, faults: int, *, is_fenced: bool = True) -> Outcome:
    rng = Random(seed)
    with ExitStack() as stack:
        experiment = Experiment(stack, rng, is_fenced=is_fenced)
        try:
            for fault in plan(rng, SHARES, faults):
                experiment.strike(fault)
            experiment.finish()
        except Stalled as stall:
            return experiment.outcome(stall)
        return experiment.outcome()
