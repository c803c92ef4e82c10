"""Shows progress: a live picture on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from crawlfleet._progress.probe import Progress
from crawlfleet._records import ENDED

from ..terminal import counted, escaped
from .trend import Trend

_LINE_SECONDS = 5
_MEMORY_STEP = 100 * 2**20  # Redis's memory is told when it has changed by a tenth of its limit, or by this.


@contextmanager
def display(name: str, stream: TextIO, *, live: bool) -> Iterator[Callable[[Progress], None]]:
    if not live:
        yield _Lines(name, stream).show
        return

    from rich.console import Console
    from rich.live import Live

    from .dashboard import dashboard

    trend, last = Trend(), Progress()
    with Live(console=Console(file=stream), auto_refresh=False, redirect_stdout=False) as screen:

        def show(progress: Progress) -> None:
            nonlocal last
            trend.add(time.monotonic(), last := progress)
            screen.update(dashboard(name, progress, trend, screen.console.width), refresh=True)

        yield show
    _print_summary(last, stream)


def _print_summary(progress: Progress, stream: TextIO) -> None:
    if progress.phase in ENDED:
        for line in progress.summary.lines():
            print(escaped(line), file=stream, flush=True)


class _Lines:
    """Each new error and a change of phase at once. Changed counts and hosts in trouble every few seconds."""

    def __init__(self, name: str, stream: TextIO) -> None:
        self._name, self._stream, self._trend = name, stream, Trend()
        self._shown: Progress | None = None
        self._shown_at, self._last_error, self._shown_memory = 0.0, 0, 0

    def show(self, progress: Progress) -> None:
        now, shown = time.monotonic(), self._shown
        self._trend.add(now, progress)
        if shown and shown.run != progress.run:
            self._last_error = 0
        for error in progress.errors:
            if error.number > self._last_error:
                self._last_error = error.number
                self._print(f"{error.level} {error.message}")
        is_news = not shown or (shown.phase, shown.reason) != (progress.phase, progress.reason)
        if is_news or (progress != shown and now - self._shown_at >= _LINE_SECONDS):
            self._shown, self._shown_at = progress, now
            _print_summary(progress, self._stream)  # The outcome stays the last line, for scripts.
            self._print(self._line(progress))
            self._show_memory(progress)
            if progress.phase not in ENDED and (not shown or _hosts(shown) != _hosts(progress)):
                for line in progress.summary.host_lines():
                    self._print(line)

    def _show_memory(self, progress: Progress) -> None:
        if (use := progress.memory) and progress.phase not in ENDED:
            step = use.limit / 10 or _MEMORY_STEP
            if abs(use.used - self._shown_memory) >= step:
                self._shown_memory = use.used
                self._print(f"Redis holds {use.total_in_words()}: {use.parts_in_words()}.")

    def _line(self, progress: Progress) -> str:
        phase = f"{progress.phase} ({progress.reason})" if progress.reason else progress.phase
        parts = [
            counted(progress.pages, "page"),
            counted(progress.items, "item"),
            counted(progress.failures, "failure"),
            f"{progress.queued:,} queued",
        ]
        if progress.phase == "Running":
            parts += [counted(progress.workers, "worker"), f"{self._trend.rate:,.1f} pages/s"]
        if left := self._trend.time_left:
            parts.append(f"{left} left")
        return f"{self._name} {phase}: {', '.join(parts)}. {progress.message}".rstrip()

    def _print(self, text: str) -> None:
        print(time.strftime("%H:%M:%S"), escaped(text), file=self._stream, flush=True)


def _hosts(progress: Progress) -> set[object]:
    return {*(host.name for host in progress.summary.blocked_hosts), *progress.summary.waiting_hosts}
