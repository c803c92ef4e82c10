"""Writes a run's items to a temporary file, so that it is known whether they are whole before any is sent."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from tempfile import TemporaryFile
from typing import BinaryIO

from .. import _tables
from .._changes.doubts import doubt_of
from .._errors import Error, Unavailable
from .._runs.reader import Reader
from .._targets.base import Target
from .items import RESTARTED

_BLOCK_BYTES = 1 << 20
_TABLES = {"csv": _tables.write_csv, "parquet": _tables.write_parquet}


def formats() -> dict[str, str]:
    """The ending and the name of each that is installed."""
    return {"jsonl": "JSON Lines", "csv": "CSV"} | ({"parquet": "Parquet"} if find_spec("pyarrow") else {})


class ItemFile:
    """Any number of threads may read it. Its space is freed once nothing refers to it."""

    def __init__(self, file: BinaryIO, items: int, shortfall: str | None, doubt: str | None) -> None:
        self.items, self.shortfall, self._descriptor = items, shortfall, os.dup(file.fileno())
        self.doubt = doubt  # Why a file that has all of the run's items may lack some of the site's.
        self.size = os.fstat(self._descriptor).st_size
        weakref.finalize(self, os.close, self._descriptor)

    def blocks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, _BLOCK_BYTES):
            yield os.pread(self._descriptor, _BLOCK_BYTES, offset)


def item_file(target: Target, number: int, ending: str, on_step: Callable[[float], None]) -> ItemFile:
    """With the items of the runs that it continues. `on_step` is told the share that is done."""
    run, passes = target.source(number), 2 if ending in _TABLES else 1
    try:
        with ExitStack() as stack:
            lines = _Lines(file := stack.enter_context(TemporaryFile()))
            (reader := Reader(run, target.source, lines, lambda _: None)).refresh()
            for _ in reader.steps():
                on_step(lines.count / max(1, reader.total) / passes)
            if write := _TABLES.get(ending):
                file = stack.enter_context(TemporaryFile())
                write(partial(lines.blocks, lambda share: on_step((1 + share) / 2)), file)
            file.flush()
            doubt = None if reader.shortfall else doubt_of(run, run.checks())
            return ItemFile(file, lines.count, reader.shortfall, doubt and f"Run {number} {doubt}.")
    except OSError as error:
        cause = error.strerror or error
        raise Error(
            f"a temporary file cannot be written: {cause}. Set TMPDIR to a folder with room."
        ) from None
    except ValueError as error:
        raise Error(f"the items do not fit this format: {error}. Choose JSON Lines.") from None


class _Lines:
    is_file, surplus = True, 0

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.count = file, 0

    def write(self, texts: list[bytes]) -> None:
        self._file.write(b"\n".join([*texts, b""]))
        self.count += len(texts)

    def take_back(self, digests: list[bytes]) -> None:
        raise Unavailable(RESTARTED)

    def blocks(self, on_step: Callable[[float], None]) -> Iterator[bytes]:
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        while block := self._file.read(_BLOCK_BYTES) + self._file.readline():
            on_step(self._file.tell() / size)
            yield block
