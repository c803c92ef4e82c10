"""A copy of an archive's index in an SQLite file, in which any number of processes look requests up."""

import sqlite3
from contextlib import closing
from hashlib import blake2b
from pathlib import Path
from threading import Lock
from uuid import uuid4

from msgspec import msgpack

from ..errors import Unavailable
from .exchange import Capture
from .reader import Archive
from .records import printable

_CAPTURE = msgpack.Decoder(Capture)


class Lookup:
    """Each answer is in the order of the commits. Any number of threads may use it."""

    def __init__(self, path: Path) -> None:
        uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        self._database, self._lock = sqlite3.connect(uri, uri=True, check_same_thread=False), Lock()

    @staticmethod
    def build(archive: Archive, path: Path) -> None:
        """The file appears whole or not at all."""
        draft = path.with_name(f".{uuid4().hex}.draft")
        rows = ((_key(one.fingerprint), _key(one.url), msgpack.encode(one)) for one in archive.captures())
        try:
            with closing(sqlite3.connect(draft)) as database, database:
                database.executescript(
                    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    "CREATE TABLE captures (fingerprint INTEGER, url INTEGER, capture BLOB)"
                )
                database.executemany("INSERT INTO captures VALUES (?, ?, ?)", rows)
                for column in ("fingerprint", "url"):
                    database.execute(f"CREATE INDEX by_{column} ON captures ({column})")
            draft.replace(path)
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"the archive's index cannot be copied to {path}: {error}") from None
        finally:
            draft.unlink(missing_ok=True)

    def by_fingerprint(self, fingerprint: str) -> list[Capture]:
        return [one for one in self._select("fingerprint", fingerprint) if one.fingerprint == fingerprint]

    def by_url(self, url: str) -> list[Capture]:
        url = printable(url)
        return [one for one in self._select("url", url) if one.url == url]

    def close(self) -> None:
        self._database.close()

    def _select(self, column: str, text: str) -> list[Capture]:
        query = f"SELECT capture FROM captures WHERE {column} = ? ORDER BY rowid"
        with self._lock:
            return [_CAPTURE.decode(row) for (row,) in self._database.execute(query, (_key(text),))]


def _key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=6).digest(), signed=True)
