"""Measures a crawl from inside the contender's process, and leaves the results in its working folder."""

import cProfile
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

READING, ITEMS = "reading.json", "items.jsonl"
PROFILE = "BENCHMARK_PROFILE"  # An environment variable that names a file for cProfile's data.


class Meter:
    """Counts the process's CPU time in all threads, from its making until `stop`."""

    def __init__(self) -> None:
        self._items = Path(ITEMS).open("w")  # noqa: SIM115
        self._profile = cProfile.Profile()
        if PROFILE in os.environ:
            self._profile.enable()
        self._cpu_at_start = time.process_time()

    def keep(self, item: Mapping[str, Any]) -> None:
        self._items.write(json.dumps(dict(item)) + "\n")

    def stop(self) -> None:
        reading = {"cpu": time.process_time() - self._cpu_at_start, "megabytes": _peak_megabytes()}
        if PROFILE in os.environ:
            self._profile.dump_stats(os.environ[PROFILE])
        self._items.close()
        Path(READING).write_text(json.dumps(reading))


def _peak_megabytes() -> float:
    """Not `ru_maxrss`: a process inherits that from its parent, so it would show the benchmark's own peak."""
    _, _, rest = Path("/proc/self/status").read_text().partition("VmHWM:")
    return int(rest.split()[0]) / 1024
