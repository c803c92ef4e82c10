"""What the command and the processes of a trial tell each other, through the files in the trial's folder."""

from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from crawlfleet_store.archive.exchange import Capture

from ..sandbox.plan import Permissions

T = TypeVar("T")

Kind = Literal["recording", "fleet", "replay"]

WORKERS = 3


class Options(Struct):
    """The user's."""

    spider: str
    args: dict[str, str]
    settings: dict[str, str]
    pages: int
    permissions: Permissions


class Step(Struct):
    """A request that the recording took from its queue."""

    key: str
    parent: int | None  # The step that yielded it. None for `start()` and signal handlers.
    callback: str
    has_items: bool = False


class Exchange(Struct):
    """A download, with its response or its error."""

    key: str
    step: int | None
    capture: Capture


class Recording(Struct):
    steps: list[Step] = []
    exchanges: list[Exchange] = []
    left_queued: set[str] = set()  # The keys of the requests that it never got to.
    fetched: int = 0
    is_cut_short: bool = False  # A limit ended it, so the other trials end after as many steps.
    first_error: str | None = None


class Sent(Struct):
    """A request as it would leave for the site. Header values are digests, since some are passwords."""

    key: str
    step: int | None
    url: str
    headers: dict[str, str]
    is_recorded: bool


class FeedFiles(Struct):
    uri: str  # The project's own, which is not written.
    format: str
    folder: str
    delimiter: str = ","


class Trial(Struct):
    kind: Kind
    options: Options
    experiment: str  # The folder that holds all trials.
    turns: list[int] = []  # The worker for each step.
    kill_at: int = 0

    def file(self, name: str, kind: Kind | None = None) -> Path:
        return Path(self.experiment, kind or self.kind, name)

    def append(self, name: str, data: bytes) -> None:
        """In one write, so that workers can share a file."""
        with self.file(name).open("ab", buffering=0) as stream:
            stream.write(data)

    def lines(self, name: str, kind: type[T]) -> list[T]:
        file = self.file(name)
        return [msgspec.json.decode(line, type=kind) for line in file.read_bytes().splitlines()]

    def recording(self) -> Recording:
        return msgspec.json.decode(self.file(RECORDING, "recording").read_bytes(), type=Recording)

    @property
    def steps_done(self) -> int:
        return self.file(STEPS).stat().st_size


PLAN, RECORDING, FEEDS = "plan.json", "recording.json", "feeds.json"
ITEMS, SENT = "items.jl", "sent.jl"
STEPS = "steps"  # A byte for each step that is done: the number of the worker that did it.
KILLED = "killed"  # It exists once a worker has been killed.
