"""Everything that differs between Postgres and SQLite."""

import sqlite3
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Double, Engine, Insert, Table, create_engine, event, func, insert, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

_SCHEMA_LOCK = int.from_bytes(b"jurat")
_SQLITE_PAGES = (64, 16, 4, 1)  # few lengths, because each cached statement keeps its last values in memory
_SQLITE_PATIENCE = 60


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, which is the one that all workers share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


def position_of(db: Connection, text: Any, part: str) -> Any:
    """From 1, or 0 if it is not there."""
    return (func.strpos if db.dialect.name == "postgresql" else func.instr)(text, part)


def open_engine(url: URL) -> Engine:
    pool: dict[str, Any] = {"pool_size": 6, "max_overflow": 2, "pool_timeout": 90, "hide_parameters": True}
    if url.get_backend_name() == "postgresql":
        options: dict[str, Any] = {
            "connect_timeout": 5,
            "client_encoding": "utf8",
            "application_name": "jurat",
            "tcp_user_timeout": 15_000,
        }
        chosen = {name: value for name, value in options.items() if name not in url.query}
        # A plan prepared while a table was empty would be kept as the table grows.
        chosen["prepare_threshold"] = None
        return create_engine(url, pool_pre_ping=True, pool_use_lifo=True, connect_args=chosen, **pool)
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    options = {"timeout": _SQLITE_PATIENCE, "isolation_level": None, "check_same_thread": False}
    pool |= {"pool_size": 3, "max_overflow": 0}  # each has its own caches, and reads are brief
    engine = create_engine(url, pool_use_lifo=True, connect_args=options, **pool)
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Two processes that switch a new file to WAL together get "locked" at once, whatever the timeout.
    for tries_left in reversed(range(100)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if not tries_left or error.sqlite_errorname != "SQLITE_BUSY":
                raise
            time.sleep(0.05)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA cache_size = -512")  # KiB for each connection; the system caches the file anyway


def begin(connection: Connection, *, writing: bool) -> None:
    """Start a transaction. A read sees one moment; on SQLite a write takes the file's lock at once."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
    elif not writing:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")


def lock_schema(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))


def lock_table(connection: Connection, name: str) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"LOCK TABLE {name} IN ACCESS EXCLUSIVE MODE")


def scrub(engine: Engine) -> None:
    """Leave nothing that was deleted in an SQLite file. Postgres does that in its own time."""
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def insert_if_new(connection: Connection, table: Table) -> Insert:
    """An insert that leaves out a row whose key is taken."""
    if connection.dialect.name == "sqlite":
        return insert(table).prefix_with("OR IGNORE")
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table).on_conflict_do_nothing()


def insert_many(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert whole rows of plain values, in the table's column order."""
    if connection.dialect.name == "postgresql":
        driver: Any = connection.connection.driver_connection
        columns = ", ".join(table.columns.keys())
        with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return
    # Not executemany: it gives up the interpreter lock for each row, and a busy event loop is slow to return it.
    marks = f"({','.join('?' * len(table.columns))})"
    start = 0
    while start < len(rows):
        size = next(size for size in _SQLITE_PAGES if start + size <= len(rows))
        statement = f"INSERT INTO {table.name} VALUES {','.join([marks] * size)}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(rows[start : start + size])))
        start += size


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now(connection: Connection) -> float:
    return float(connection.execute(select(Now())).scalar_one())
