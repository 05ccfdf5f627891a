"""Runs SQLAlchemy statements, each compiled once, straight on the driver's connection.

SQLAlchemy's own execution costs several times what SQLite takes for a small statement. So
columns hold only what both drivers pass as it is: text, numbers, booleans and bytes.
"""

import importlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import (
    URL,
    ClauseElement,
    Double,
    NullPool,
    Table,
    bindparam,
    column,
    create_engine,
    event,
    func,
    make_url,
    select,
    table,
)
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from fluksio_core.errors import Invalid, Unavailable
from fluksio_core.store.locks import AdvisoryLocks, FileLocks, Locks

Row = dict[str, Any]
Outcome = TypeVar("Outcome")
MOST_CONNECTIONS = 16
# A server that vanishes without a word must not hold a thread for hours.
POSTGRESQL_OPTIONS: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
}


SESSIONS = table("pg_stat_activity", column("pid"), column("application_name"), column("usename"))
DISCONNECT = select(func.pg_terminate_backend(SESSIONS.c.pid)).where(
    SESSIONS.c.application_name == bindparam("name"), SESSIONS.c.usename == func.current_user()
)


class Now(FunctionElement[float]):
    """Seconds since the epoch on the database's clock."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_in_sqlite(*arguments: Any, **options: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _now_in_postgresql(*arguments: Any, **options: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


def _set_up_sqlite(connection: Any, record: Any) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def dialect_insert(dialect: str, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_update`. Only the dialect in use is loaded."""
    return importlib.import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


@cache
def _upsert(dialect: str, table: Table, overwrite: bool) -> Any:
    insert = dialect_insert(dialect, table)
    changes = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
    if not (overwrite and changes):
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=changes)


def _parse(url: str) -> URL:
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)
        if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            if not find_spec("psycopg"):
                raise Invalid("The database needs psycopg. Install fluksio-core[postgresql].")
            return parsed.set(drivername="postgresql+psycopg")
        if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            return parsed
    # The URL is not shown, since it may hold a password.
    raise Invalid("The database URL is not usable. Give postgresql://HOST/NAME or sqlite:///FILE.")


class Transaction:
    """A connection with its one cursor. Dropping a cursor would disturb the next user's."""

    def __init__(self, database: "Database") -> None:
        self._database = database
        self.connection = database.engine.raw_connection()
        self._cursor: Any = self.connection.cursor()
        self.command: Callable[[str], Any] = self._cursor.execute

    def run(self, statement: ClauseElement, /, **values: Any) -> int:
        """Execute a statement, and return how many rows it changed."""
        sql, constants = self._database.compile(statement)
        self._cursor.execute(sql, constants | values)
        return int(self._cursor.rowcount)

    def run_many(self, statement: ClauseElement, rows: Sequence[Row]) -> None:
        if len(rows) == 1:  # psycopg would set up a pipeline for it
            self.run(statement, **rows[0])
        elif rows:
            sql, constants = self._database.compile(statement)
            self._cursor.executemany(sql, [constants | row for row in rows] if constants else rows)

    def all(self, statement: ClauseElement, /, **values: Any) -> list[Row]:
        self.run(statement, **values)
        names = [field[0] for field in self._cursor.description]
        return [dict(zip(names, row, strict=True)) for row in self._cursor.fetchall()]

    def one(self, statement: ClauseElement, /, **values: Any) -> Row | None:
        rows = self.all(statement, **values)
        return rows[0] if rows else None

    def upsert(self, table: Table, rows: Sequence[Row], *, overwrite: bool = True) -> None:
        self.run_many(_upsert(self._database.engine.dialect.name, table, overwrite), rows)

    def insert(self, table: Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Add many new rows, in their order. PostgreSQL takes them several times faster by COPY."""
        into = f"{table.name} ({', '.join(columns)})"
        if not self._database.shared:
            self._cursor.executemany(
                f"INSERT INTO {into} VALUES ({','.join('?' * len(columns))})", rows
            )
            return
        with self._cursor.copy(f"COPY {into} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def continue_numbering(self, filled: Table) -> None:
        """After rows were written with numbers of their own."""
        serial = filled.autoincrement_column
        if serial is not None and self._database.shared:
            sequence = func.pg_get_serial_sequence(filled.name, serial.name)
            self.all(select(func.setval(sequence, func.max(serial))))


class Database:
    def __init__(
        self, url: str, default_file: Path, process: str = "", patience: float = 0
    ) -> None:
        """`patience` is for how many seconds a server may be away, or this process frozen."""
        self._patience = patience
        parsed = _parse(url) if url else URL.create("sqlite", database=str(default_file))
        self._sqlite = parsed.get_backend_name() == "sqlite"
        options: dict[str, Any] = {"connect_args": POSTGRESQL_OPTIONS | dict(parsed.query)}
        options["connect_args"]["application_name"] = f"fluksio {process}"
        if self._sqlite:
            waiting = {"timeout": 60, "check_same_thread": False}
            options = {"paramstyle": "named", "connect_args": waiting}
        self.engine = create_engine(
            parsed, isolation_level="AUTOCOMMIT", poolclass=NullPool, **options
        )
        self._idle: list[Transaction] = []
        self._room: AbstractContextManager[Any] = (
            nullcontext() if self._sqlite else threading.BoundedSemaphore(MOST_CONNECTIONS)
        )
        event.listen(
            self.engine, "connect", _set_up_sqlite if self._sqlite else self._set_up_server
        )
        # A plain BEGIN fails at once when it turns out to write; and writers that queue here
        # are woken at once, where SQLite's own waiting sleeps.
        self.begin = "BEGIN IMMEDIATE" if self._sqlite else "BEGIN"
        self._writer: AbstractContextManager[Any] = (
            threading.Lock() if self._sqlite else nullcontext()
        )
        try:
            file = f"{parsed.database}-locks"
            self.locks: Locks = FileLocks(file) if self._sqlite else AdvisoryLocks(self.engine)
        except OSError as error:
            raise _unavailable(error) from error
        driver = self.engine.dialect.loaded_dbapi
        self._failure = (driver.OperationalError, driver.InternalError)
        self._compiled: WeakKeyDictionary[ClauseElement, tuple[str, Row]] = WeakKeyDictionary()

    @property
    def shared(self) -> bool:
        """Whether processes on other machines may use it too."""
        return not self._sqlite

    def _set_up_server(self, connection: Any, record: Any) -> None:
        # Or a process that freezes inside a transaction would hold its rows for ever.
        connection.execute(
            f"SET idle_in_transaction_session_timeout = {round(self._patience * 1000)}"
        )

    def disconnect(self, process: str) -> None:
        """End another process's sessions, and with them its locks."""
        if self.shared:
            self.all(DISCONNECT, name=f"fluksio {process}")

    def compile(self, statement: ClauseElement) -> tuple[str, Row]:
        """A statement's SQL and the values written into it, kept while the statement lives."""
        known = self._compiled.get(statement)
        if known is None:
            compiled: Any = statement.compile(dialect=self.engine.dialect)
            unset = {name: None for bind, name in compiled.bind_names.items() if bind.required}
            expanded = compiled.construct_expanded_state(unset)
            constants = {k: v for k, v in expanded.parameters.items() if k not in unset}
            known = self._compiled[statement] = expanded.statement, constants
        return known

    def _start(self, first: Callable[[Transaction], Outcome]) -> tuple[Transaction, Outcome]:
        """A connection on which `first` has worked. One that died while idle costs nothing."""
        first_failure = 0.0
        while True:
            try:
                tx, fresh = self._idle.pop(), False
            except IndexError:
                tx, fresh = None, True
            try:
                tx = tx or Transaction(self)
                return tx, first(tx)
            except BaseException as error:
                if tx:
                    tx.connection.invalidate()
                if not isinstance(error, self._failure):
                    raise
                first_failure = first_failure or time.monotonic()
                if self._sqlite or (fresh and time.monotonic() - first_failure >= self._patience):
                    raise _unavailable(error) from error
                time.sleep(0.2 * fresh)

    def _keep(self, tx: Transaction) -> None:
        if len(self._idle) < MOST_CONNECTIONS:
            self._idle.append(tx)
        else:
            tx.connection.invalidate()

    def all(self, statement: ClauseElement, /, **values: Any) -> list[Row]:
        with self._room:
            tx, rows = self._start(lambda tx: tx.all(statement, **values))
            self._keep(tx)
        return rows

    def one(self, statement: ClauseElement, /, **values: Any) -> Row | None:
        rows = self.all(statement, **values)
        return rows[0] if rows else None

    def change(self, statement: ClauseElement, /, **values: Any) -> Row | None:
        """A transaction of one statement. If its answer is lost, it is executed again."""
        with self._writer:
            return self.one(statement, **values)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._writer, self._room:
            tx, _ = self._start(lambda tx: tx.command(self.begin))
            try:
                yield tx
                tx.command("COMMIT")
            except BaseException as error:
                try:
                    tx.command("ROLLBACK")
                except Exception:
                    tx.connection.invalidate()
                else:
                    self._keep(tx)
                if isinstance(error, self._failure):
                    raise _unavailable(error) from error
                raise
            self._keep(tx)

    def close(self) -> None:
        self.locks.close()
        while self._idle:
            self._idle.pop().connection.invalidate()


def _unavailable(error: BaseException) -> Unavailable:
    cause = " ".join(str(error).split())
    return Unavailable(f"The database failed: {cause}. Check its disk and server, then retry.")
