"""The capture log: the downloads that are on their way to a run's archive, in the order of their commits."""

from uuid import uuid4

from .cursor import CursorLost
from .run import Run
from .staging import MAX_BYTES


class CaptureLog:
    """Its one reader. A new one takes the log from the last, and starts after what the store has.

    `worker` is the leader, or None for a run that is done. After any error, make a new one.
    """

    def __init__(self, run: Run, worker: str | None) -> None:
        self._run, self._identity = run, {"worker": worker, "holder": uuid4().hex}
        self.exists = False  # Whether the run has an archive.
        self.stored = self.position = self.last = self.unarchived_pages = 0
        self.refresh()

    def refresh(self) -> None:
        self._take(0)

    def read(self) -> list[bytes]:
        return self._take(MAX_BYTES)

    def trim(self) -> None:
        """The store has all that has been read."""
        self._take(0, is_stored=True)

    def _take(self, size: int, *, is_stored: bool = False) -> list[bytes]:
        arguments = {"read": self.position if self.exists else None, "bytes": size, "is_stored": is_stored}
        if (reply := self._run.call("take_captures", "update", self._identity | arguments)) is None:
            raise CursorLost("this worker no longer holds the capture log")
        if not reply:
            return []
        self.stored, self.last, self.unarchived_pages, captures = reply
        self.position, self.exists = max(self.position, self.stored) + len(captures), True
        return list(captures)
