"""A connection to a PostgreSQL table of items, and all the SQL. Every call blocks."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict

from crawlfleet_frontier.items import StoredItem

from ..serialization.jsonb import to_jsonb

_CONNECTION_DEFAULTS = {
    "fallback_application_name": "crawlfleet",
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 10,
    "tcp_user_timeout": 60_000,
}
# libpq gives no code for a failure to connect. One that is not known here is waited out, with a warning.
_LASTING_CAUSES = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied"
    r"|not permitted to log in|certificate|SSL was required|invalid .*value|invalid port"
)
# The classes of SQLSTATE that one row can cause: data, constraint, trigger, view's check, limit, PL/pgSQL.
_ROW_FAULTS = ("22", "23", "27", "44", "54", "P0")

_COLUMNS = {
    "id": "text PRIMARY KEY",
    "key": "jsonb",
    "item": "jsonb NOT NULL",
    "crawl": "text NOT NULL",
    "run": "bigint NOT NULL",
    "run_id": "text NOT NULL",
    "number": "bigint NOT NULL",
    "stored_at": "timestamptz NOT NULL",
    "previous": "jsonb",
}
_CURSOR_COLUMNS = {"run_id": "text PRIMARY KEY", "position": "bigint NOT NULL"}

# The settings are local to the transaction, so they also work through a pooler.
_BEGIN = """
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET CONSTRAINTS ALL IMMEDIATE;
    SET LOCAL idle_in_transaction_session_timeout = {patience};
    SET LOCAL lock_timeout = {longer_patience};
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'
"""
_DESCRIBE = """
    SELECT attname, typname, attnotnull AND NOT atthasdef AND attidentity = '' AND NOT relhastriggers
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid JOIN pg_class ON pg_class.oid = attrelid
    WHERE attrelid = to_regclass({name}) AND attnum > 0
"""
_LOCK_CURSOR = """
    INSERT INTO {cursors} AS old (run_id, position) VALUES ({run_id}, 0)
    ON CONFLICT (run_id) DO UPDATE SET position = old.position RETURNING position
"""
_MOVE_CURSOR = "UPDATE {cursors} SET position = {position} WHERE run_id = {run_id}"
_TAKE_BACK = """
    UPDATE {table} SET previous = NULL, (item, crawl, run, run_id, number, stored_at) = (
        SELECT * FROM jsonb_to_record(previous)
        AS was (item jsonb, crawl text, run bigint, run_id text, number bigint, stored_at timestamptz)
    ) WHERE run_id = {run_id} AND number > {after} AND previous IS NOT NULL;
    DELETE FROM {table} WHERE run_id = {run_id} AND number > {after}
"""
# A digest stands for the key, because an index takes no long value. Within a run, a key's first item stays,
# as in Redis. So `previous` is always another run's, and is all that is needed to take a row back.
_UPSERT = """
    INSERT INTO {table} AS old (id, key, item, crawl, run, run_id, number, stored_at)
    SELECT DISTINCT ON (id) id, key, item, {crawl}, {run}, {run_id}, {after} + place, now()
    FROM jsonb_array_elements({items}::jsonb) WITH ORDINALITY AS piece (item, place),
        LATERAL (
            SELECT CASE WHEN every(coalesce(item -> field, 'null') <> 'null')
                THEN jsonb_object_agg(field, item -> field) END AS key
            FROM unnest({fields}::text[]) AS field
        ) AS keyed,
        encode(sha256(convert_to(key::text, 'UTF8')), 'hex') AS digest,
        coalesce(digest, {run_id} || '/' || {after} + place) AS id
    ORDER BY id, place
    ON CONFLICT (id) DO UPDATE SET
        (item, crawl, run, run_id, number, stored_at) = (
            excluded.item, excluded.crawl, excluded.run, excluded.run_id, excluded.number, excluded.stored_at
        ),
        previous = jsonb_build_object(
            'item', old.item, 'crawl', old.crawl, 'run', old.run, 'run_id', old.run_id,
            'number', old.number, 'stored_at', old.stored_at
        )
    WHERE old.run_id <> excluded.run_id
"""


class Source(NamedTuple):
    crawl: str
    run: int
    run_id: str


class Unusable(Exception):
    """The table cannot be written until someone changes it, the user's rights or the URL."""


class Behind(Exception):
    """The table has the run's items only up to `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


def is_readable(url: str) -> bool:
    """libpq's own error would quote the password."""
    try:
        conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        return False
    return True


def is_outage(error: Exception) -> bool:
    return isinstance(
        error,
        psycopg.OperationalError | errors.IdleInTransactionSessionTimeout | errors.ReadOnlySqlTransaction,
    )


def may_be_wrong_host(error: Exception) -> bool:
    """A right name also vanishes for a while with its server's pod, or leads to a standby in a failover."""
    is_unknown = re.search("failed to resolve host|could not translate host name", str(error))
    return bool(is_unknown) or isinstance(error, errors.ReadOnlySqlTransaction)


class Table:
    """Connects, makes the table if it is missing, and checks that it can be written.

    The server ends a transaction whose client has been silent for `patience` seconds, so a frozen leader
    loses its locks. That timer does not run during a COPY, or between the messages of a statement with
    parameters. So each statement is one message, with its values quoted by libpq.
    """

    def __init__(self, url: str, name: Sequence[str], key_fields: list[str], patience: float) -> None:
        self._table = sql.Identifier(*name)
        self._cursors = sql.Identifier(*name[:-1], f"{name[-1]}_cursors")
        self._key_fields, self._patience = key_fields, round(1000 * patience)
        self._connection = _connect(url)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def write(
        self, source: Source, after: int, piece: Sequence[StoredItem], fence: Callable[[], None]
    ) -> list[tuple[int, str]]:
        """Makes `piece` all that the run has past `after`. Returns each refused item's number, and why.

        `fence` is called under the run's lock, and raises if the caller may no longer write.
        """
        with self._transaction():
            [(position,)] = self._execute(_LOCK_CURSOR, run_id=source.run_id)
            fence()
            if position < after:
                raise Behind(position)
            if position > after:
                self._execute(_TAKE_BACK, run_id=source.run_id, after=after)
            refused = self._upsert_accepted(source, piece) if piece else []
            self._execute(_MOVE_CURSOR, run_id=source.run_id, position=after + len(piece))
        return refused

    def _upsert_accepted(self, source: Source, piece: Sequence[StoredItem]) -> list[tuple[int, str]]:
        try:
            with self._connection.transaction():
                self._upsert(source, piece[0].number - 1, piece)
        except psycopg.Error as error:
            if not (error.sqlstate or "").startswith(_ROW_FAULTS):
                raise
            if len(piece) == 1:
                return [(piece[0].number, _cause(error))]
        else:
            return []
        half = len(piece) // 2
        return self._upsert_accepted(source, piece[:half]) + self._upsert_accepted(source, piece[half:])

    def _upsert(self, source: Source, after: int, piece: Sequence[StoredItem]) -> None:
        items = f"[{','.join(to_jsonb(item.json) for item in piece)}]"
        self._execute(_UPSERT, after=after, items=items, fields=self._key_fields, **source._asdict())

    def _prepare(self) -> None:
        try:
            with self._transaction():
                self._execute("SELECT pg_advisory_xact_lock(hashtext('crawlfleet tables'))")
                is_new = self._ensure(self._table, _COLUMNS)
                self._ensure(self._cursors, _CURSOR_COLUMNS)
                if is_new:  # Any cursors are those of a table that was dropped.
                    self._execute("CREATE INDEX ON {table} (run_id, number); DELETE FROM {cursors}")
            with self._transaction():  # Each statement needs its rights and indexes, even for no row.
                self._execute(_LOCK_CURSOR, run_id="")
                self._execute(_TAKE_BACK, run_id="", after=0)
                self._upsert(Source("", 0, ""), 0, ())
                raise psycopg.Rollback
        except errors.InsufficientPrivilege as error:
            raise Unusable(
                f"{_cause(error)}. The user needs SELECT, INSERT, UPDATE and DELETE on "
                f"{self._table.as_string()} and {self._cursors.as_string()}, and CREATE on the schema if "
                "either is missing"
            ) from None
        except errors.InvalidColumnReference:
            raise Unusable(
                f"id must be the primary key of {self._table.as_string()}, and run_id that of "
                f"{self._cursors.as_string()}"
            ) from None
        except psycopg.Error as error:
            if is_outage(error):
                raise
            raise Unusable(_cause(error)) from None

    def _ensure(self, table: sql.Identifier, columns: dict[str, str]) -> bool:
        """Whether the table had to be made."""
        found = self._execute(_DESCRIBE, name=table.as_string())
        if not found:
            listed = sql.SQL(", ".join(f"{name} {definition}" for name, definition in columns.items()))
            self._execute("CREATE TABLE {new} ({columns})", new=table, columns=listed)
            return True
        types = {name: "bigint" if kind == "int8" else kind for name, kind, _ in found}
        wanted = {name: definition.split()[0] for name, definition in columns.items()}
        if lacking := [f"{name} {kind}" for name, kind in wanted.items() if types.get(name) != kind]:
            raise Unusable(
                f"{table.as_string()} exists, and lacks these columns: {', '.join(lacking)}. "
                "Add them, or name another table in FLEET_POSTGRES_TABLE"
            )
        for name, _, needs_value in found:
            if needs_value and "NOT NULL" not in columns.get(name, "").replace("PRIMARY KEY", "NOT NULL"):
                raise Unusable(
                    f"the column {name} of {table.as_string()} is NOT NULL, and would get no value. "
                    "Give it a default, or allow NULL"
                )
        return False

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._connection.transaction():
            self._execute(_BEGIN, patience=self._patience, longer_patience=2 * self._patience)
            yield

    def _execute(self, statement: str, **values: object) -> list[tuple[Any, ...]]:
        composed = sql.SQL(statement).format(table=self._table, cursors=self._cursors, **values)
        cursor = self._connection.execute(composed)
        return cursor.fetchall() if cursor.description else []


def _connect(url: str) -> psycopg.Connection[tuple[Any, ...]]:
    options: dict[str, Any] = {**_CONNECTION_DEFAULTS, **conninfo_to_dict(url), "client_encoding": "utf8"}
    try:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **options)
    except UnicodeError:
        raise Unusable(f"{options.get('host')!r} is not a host's name") from None
    except psycopg.OperationalError as error:
        cause = " ".join(str(error).split())
        raise (Unusable if _LASTING_CAUSES.search(cause) else psycopg.OperationalError)(cause) from None


def _cause(error: psycopg.Error) -> str:
    """Without the details, which can hold a whole row."""
    return error.diag.message_primary or str(error)
