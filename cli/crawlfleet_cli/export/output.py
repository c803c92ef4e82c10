"""Where items go. A file appears in one step, and one that lacks items replaces no other."""

import gc
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from crawlfleet._runs import reader
from crawlfleet_frontier.completeness import name_beside
from crawlfleet_frontier.state import State

from ..errors import CommandError
from ..terminal import counted, escaped, note
from . import formats
from .bar import Bar

_BLOCK_BYTES = 256 * 1024


class Output(reader.Output, Protocol):
    def expect(self, total: int) -> None:
        """How many items there are in all, as of now. The first call starts a file's progress bar."""

    def finish(self) -> None:
        """Without this call, a file stays as it was."""

    def finish_partial(self, state: State) -> None:
        """For output that lacks items of this run. It goes beside a file that exists."""


@contextmanager
def opened(path: Path | None) -> Iterator[Output]:
    """Refuses a file that cannot be written before any work is done."""
    if path is None:
        yield _Stdout()
        return
    if (suffix := path.suffix.lower()) not in formats.BY_SUFFIX:
        raise CommandError(f"{path}: the name must end in one of {', '.join(formats.BY_SUFFIX)}.")
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise CommandError("Parquet needs pyarrow: pip install 'crawlfleet[parquet]'.")
    if path.exists() and not path.is_file():
        raise CommandError(f"{path} exists, and is not a file.")
    file = _File(path, formats.BY_SUFFIX[suffix])
    try:
        yield file
    finally:
        file.tidy()


class Discard:
    """For a command that was not asked for the items."""

    is_file, surplus = True, 0

    def _ignore(self, *_: object) -> None:
        pass

    expect = write = take_back = finish = finish_partial = _ignore


class _Stdout(reader.Stream):
    is_file = False

    def expect(self, total: int) -> None:
        """A bar would mix with the lines, or with what a pipe makes of them."""

    def write(self, texts: list[bytes]) -> None:
        texts = self._new_among(texts)
        if sys.stdout.isatty():
            texts = [escaped(text.decode()).encode() for text in texts]
        sys.stdout.buffer.write(_lines(texts))
        sys.stdout.buffer.flush()

    def finish(self) -> None:
        """All has been flushed."""

    def finish_partial(self, state: State) -> None:
        """All has been flushed."""


class _File:
    """Items gather as JSON Lines beside the file: a table's columns are known only at the end."""

    is_file, surplus = True, 0

    def __init__(self, path: Path, convert: formats.Convert | None) -> None:
        self._shown, self._path, self._convert = path, path.resolve(), convert
        self._gathered = self._path.with_name(f"{self._path.name}.{uuid4().hex[:8]}.part")
        self._converted = self._gathered.with_suffix(".new")
        self._count, self._size, self._is_saved = 0, 0, False
        self._bar = Bar()
        with self._naming_errors():
            self._gathered.touch(exist_ok=False)

    def expect(self, total: int) -> None:
        self._bar.show("Reading items", self._count, total)

    def write(self, texts: list[bytes]) -> None:
        with self._naming_errors(), self._gathered.open("r+b") as stream:
            stream.seek(self._size)
            written = stream.write(_lines(texts))
        self._count, self._size = self._count + len(texts), self._size + written
        self._bar.move_to(self._count)

    def take_back(self, digests: list[bytes]) -> None:
        self._count -= len(digests)
        with self._naming_errors(), self._gathered.open("r+b") as stream:
            self._size = stream.truncate(sum(map(len, islice(stream, self._count))))

    def finish(self) -> None:
        self._save(self._path)
        note(f"Wrote {counted(self._count, 'item')} to {self._shown}")

    def finish_partial(self, state: State) -> None:
        self._bar.close()
        if not self._count:
            return
        if not self._path.exists():
            self.finish()
            return
        self._save(beside := self._path.with_name(name_beside(self._path.name, state)))
        shown = self._shown.with_name(beside.name)
        note(f"Wrote {counted(self._count, 'item')} to {shown}, and left {self._shown} as it was")

    def tidy(self) -> None:
        """Keeps the items that were not saved. After `crawlfleet run` they are the only copy."""
        self._bar.close()
        self._converted.unlink(missing_ok=True)
        if self._is_saved or not self._count:
            self._gathered.unlink(missing_ok=True)
            return
        with suppress(OSError):
            os.truncate(self._gathered, self._size)  # A write that failed may have left half a line.
            note(f"Kept {counted(self._count, 'item')} in {self._gathered}, as JSON Lines")

    def _save(self, target: Path) -> None:
        whole = self._converted if self._convert else self._gathered
        with self._naming_errors(), closing(self._bar):
            with whole.open("ab") as stream:
                if self._convert:
                    with _no_collection():
                        self._convert(self._blocks, stream)
                stream.flush()
                os.fsync(stream)
            if self._path.exists():
                shutil.copymode(self._path, whole)
            whole.replace(target)
        self._is_saved = True

    def _blocks(self) -> Iterator[bytes]:
        self._bar.show("Converting", 0, self._size)
        with self._gathered.open("rb") as stream:
            while block := stream.read(_BLOCK_BYTES) + stream.readline():
                yield block
                self._bar.move_to(stream.tell())

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RecursionError) as error:
            cause = getattr(error, "strerror", None) or error
            raise CommandError(f"{self._shown} cannot be written: {cause}.") from None


@contextmanager
def _no_collection() -> Iterator[None]:
    """Decoded items hold no cycles, and looking for some slows a conversion down."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _lines(texts: list[bytes]) -> bytes:
    return b"\n".join([*texts, b""])
