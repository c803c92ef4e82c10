"""Readings of the runs that are watched. However many pages show a run, it is read about once a second."""

import threading
import time
from collections import deque
from functools import lru_cache
from typing import NamedTuple

from crawlfleet._progress.probe import Progress
from crawlfleet._records import RunInfo
from crawlfleet._targets.base import Target

_INTERVAL_SECONDS = 0.8
_SMOOTHING_SECONDS = 5
_KEPT_SECONDS = 600
_KEPT_WATCHES = 32


class Reading(NamedTuple):
    at: float
    pages: int
    items: int
    queued: int
    pages_a_second: float | None = None
    items_a_second: float | None = None


class Watch:
    def __init__(self) -> None:
        self._lock, self._readings = threading.Lock(), deque[Reading]()
        self._read_at = 0.0
        self._run: tuple[object, ...] = ()

    def read(self, target: Target, run: RunInfo) -> tuple[Progress, list[Reading]]:
        """`run` is the crawl's latest. The readings are of the last ten minutes, oldest first."""
        with self._lock:
            # A target finds the busiest hosts over several readings, but cannot follow a run that reopens.
            if (now := (run.number, run.started_at, run.outcome)) != self._run:
                if now[:2] != self._run[:2]:
                    self._readings.clear()
                self._run, self._target, self._read_at = now, target, 0
            if not self._read_at or time.monotonic() - self._read_at >= _INTERVAL_SECONDS:
                self._progress, self._read_at = self._target.progress(), time.monotonic()
                if run.started_at and not run.outcome:
                    self._add(self._progress)
            return self._progress, list(self._readings)

    def _add(self, progress: Progress) -> None:
        readings, new = self._readings, Reading(time.time(), progress.pages, progress.items, progress.queued)
        while readings and not 0 < new.at - readings[0].at <= _KEPT_SECONDS:
            readings.popleft()
        if readings:
            old = next((one for one in readings if 0 < new.at - one.at <= _SMOOTHING_SECONDS), readings[-1])
            new = new._replace(
                pages_a_second=max(0, new.pages - old.pages) / (new.at - old.at),
                items_a_second=max(0, new.items - old.items) / (new.at - old.at),
            )
        readings.append(new)


class Watches:
    def __init__(self) -> None:
        self.of = lru_cache(_KEPT_WATCHES)(lambda name: Watch())
