"""Ctrl-C as a request that a loop takes up when it is ready, so that it never cuts a write in two."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


@contextmanager
def collected() -> Iterator[list[int]]:
    """The signals to end that have come so far."""
    received: list[int] = []
    with _handled(received.append):
        yield received


def as_exit() -> AbstractContextManager[None]:
    """For work that leaves nothing behind: each signal unwinds it at once."""
    return _handled(lambda number: sys.exit(128 + number))


@contextmanager
def _handled(react: Callable[[int], None]) -> Iterator[None]:
    earlier = {
        number: signal.signal(number, lambda number, _: react(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # As under nohup.
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
