"""The demo site as a process on loopback."""

import json
import sys
from contextlib import ExitStack, suppress
from subprocess import DEVNULL, Popen
from typing import Any
from urllib.request import urlopen

import demo_site
from kit.redis_server import free_port
from kit.waiting import wait_until

from .outcome import Answer


class LocalSite:
    def __init__(self, stack: ExitStack) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        process = Popen([sys.executable, demo_site.__file__, "--port", str(port)], stdout=DEVNULL)
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_until(self._answers, "the site")

    def count_hits(self) -> int:
        return int(self._get("/hits/count"))

    def ledger(self) -> list[Answer]:
        return [Answer(hit["path"], hit["at"]) for hit in self._get("/hits")]

    def end_braid(self, name: str) -> int:
        return int(self._get(f"/end-braid/{name}"))

    def _get(self, path: str) -> Any:
        with urlopen(self.url + path) as reply:
            return json.load(reply)

    def _answers(self) -> bool:
        with suppress(OSError):
            return self.count_hits() == 0
        return False
