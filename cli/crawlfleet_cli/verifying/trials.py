"""Starts the processes of each trial, and gathers what it gave."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from crawlfleet_frontier import items, journal, server, warnings
from crawlfleet_frontier.run import Run

from ..errors import CommandError
from ..local import processes
from ..sandbox.plan import Sandbox
from ..sandbox.workspace import make_sandbox
from ..terminal import counted, note
from . import feeds, plan, turns
from .plan import FeedFiles, Kind, Options, Recording, Sent, Trial

_TICK_SECONDS, _PROGRESS_SECONDS = 0.05, 10
_MAX_STEP_SECONDS = 120  # On a replay, where no site is waited for.
_GRACE_SECONDS = 10


@dataclass
class Result:
    items: list[Any]
    feeds: dict[str, list[Any]]
    sent: list[Sent]
    # Of the fleet alone.
    workers: int = 1  # Those that took a step.
    was_killed: bool = False
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Trials:
    _sandbox: Sandbox  # Of the trial that is running.

    def __init__(self, options: Options, folder: Path, redis_url: str, interrupted: list[int]) -> None:
        self._options, self._folder, self._interrupted = options, folder, interrupted
        self._redis_url, self._client = redis_url, server.connect(redis_url)

    def record(self) -> tuple[Result, Recording]:
        trial = self._new("recording")
        return self._crawl_plainly(trial), trial.recording()

    def replay(self) -> Result:
        return self._crawl_plainly(self._new("replay"))

    def run_fleet(self, recording: Recording) -> Result:
        trial = self._new("fleet")
        trial.turns, trial.kill_at = turns.turns_for(recording.steps), turns.step_to_kill_at(recording.steps)
        (run := Run(self._client, "verify", 1)).create()
        failure = self._supervise(trial, run)
        result = self._result(trial, [json.loads(item.json) for item in items.read(run)])
        result.workers = len(set(trial.file(plan.STEPS).read_bytes()))
        result.was_killed, result.failure = trial.file(plan.KILLED).exists(), failure
        result.warnings = warnings.read(run)
        result.errors = [entry.message for entry in journal.read(run) if entry.level != "WARNING"]
        return result

    def _new(self, kind: Kind) -> Trial:
        self._client.flushall()  # scrapy-redis's own classes may have left keys.
        trial = Trial(kind, self._options, str(self._folder))
        self._sandbox = make_sandbox("verify", self._options.permissions, self._folder / kind)
        self._sandbox.is_online, self._sandbox.repeats = kind == "recording", " in each of three crawls"
        for name in (plan.STEPS, plan.ITEMS, plan.SENT):
            trial.file(name).touch()
        return trial

    def _crawl_plainly(self, trial: Trial) -> Result:
        with self._started(trial, 0) as process:
            for is_stalled in self._ticks(trial):
                if is_stalled:
                    raise CommandError(
                        f"plain Scrapy took no step for {_MAX_STEP_SECONDS} s on the recording."
                    )
                if process.poll() is not None:
                    break
        self._sandbox.raise_refusal()
        if process.returncode:
            raise CommandError(f"plain Scrapy ended with {self._last_words(trial, 0, process)}")
        return self._result(trial, trial.lines(plan.ITEMS, object))

    def _supervise(self, trial: Trial, run: Run) -> str | None:
        """Returns why the fleet did not finish, if it did not."""
        with ExitStack() as stack:
            workers = [stack.enter_context(self._started(trial, number)) for number in range(plan.WORKERS)]
            has_restarted = False
            for is_stalled in self._ticks(trial):
                ended = [number for number, worker in enumerate(workers) if worker.poll()]
                state = run.snapshot().state
                if state.outcome:
                    return None if state.outcome.succeeded else state.outcome.message
                if state.error:
                    return state.error.message
                if is_stalled:
                    return f"It took no step for {_MAX_STEP_SECONDS} s."
                for number in ended:
                    is_our_kill = workers[number].returncode == -signal.SIGKILL and not has_restarted
                    if not (is_our_kill and trial.file(plan.KILLED).exists()):
                        self._sandbox.raise_refusal()
                        return f"A worker ended with {self._last_words(trial, number, workers[number])}"
                    workers[number], has_restarted = stack.enter_context(self._started(trial, number)), True
        raise AssertionError

    @contextmanager
    def _started(self, trial: Trial, number: int) -> Iterator[processes.Process]:
        file = trial.file(f"{number}.{plan.PLAN}")
        file.write_bytes(msgspec.json.encode(trial))
        own = {"FLEET_REDIS_URL": self._redis_url, "FLEET_WORKER": str(number)}
        command = [sys.executable, "-P", "-m", f"{__package__}.trial", str(file)]
        process = processes.start(
            command, trial.file(f"{number}.log"), os.environ | self._sandbox.environment | own
        )
        try:
            yield process
        finally:
            processes.end(process, 0 if self._interrupted else _GRACE_SECONDS)

    def _ticks(self, trial: Trial) -> Iterator[bool]:
        """Each tells whether a replay has stalled."""
        steps, stepped_at, shown_at = 0, time.monotonic(), time.monotonic()
        while not self._interrupted:
            self._sandbox.raise_refusal()
            now = time.monotonic()
            if steps != trial.steps_done:
                steps, stepped_at = trial.steps_done, now
            if now - shown_at > _PROGRESS_SECONDS:
                note(f"  {counted(steps, 'request')} so far")
                shown_at = now
            yield trial.kind != "recording" and now - stepped_at > _MAX_STEP_SECONDS
            time.sleep(_TICK_SECONDS)
        raise SystemExit(128 + self._interrupted[0])

    @staticmethod
    def _last_words(trial: Trial, number: int, process: processes.Process) -> str:
        return f"exit code {process.returncode}: {processes.last_log_line(trial.file(f'{number}.log'))}"

    @staticmethod
    def _result(trial: Trial, items: list[Any]) -> Result:
        listing = trial.file(plan.FEEDS)
        listed = msgspec.json.decode(listing.read_bytes(), type=list[FeedFiles]) if listing.exists() else []
        written = {feed.uri: feeds.records_of(feed) for feed in listed}
        return Result(items, written, trial.lines(plan.SENT, Sent))
