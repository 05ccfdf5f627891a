"""Gathers what a run produces and writes it in batches. A short run is one transaction."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from sqlalchemy import Table, Update, bindparam, case, update

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed
from fluksio_core.runs.series import Points, SeriesWriter
from fluksio_core.store.database import Database, Row, Transaction
from fluksio_core.store.tables import chunks, run_nodes, runs, series

if TYPE_CHECKING:
    from fluksio_core.runs.calls import NodeCall

MAX_SERIES = 10_000
MAX_SERIES_NAME = 400  # even escaped, it must fit an entry of a PostgreSQL index
MAX_UNWRITTEN_POINTS = 1_000_000


@cache
def _update_while_running(columns: tuple[str, ...]) -> Update:
    values: dict[str, Any] = {column: bindparam(f"new_{column}") for column in columns}
    # A cancel that was answered before this moment holds with its reason, however far the run got.
    for column, cancelled in (("status", "cancelled"), ("status_reason", runs.c.status_reason)):
        if column in columns:
            values[column] = case((runs.c.cancel_requested, cancelled), else_=values[column])
    still_running = (runs.c.id == bindparam("run")) & (runs.c.status == "running")
    changes = values or {"status": runs.c.status}
    return update(runs).where(still_running).values(changes).returning(runs.c.status)


class Recorder:
    def __init__(self, database: Database, run_id: str) -> None:
        self._database, self._run_id = database, run_id
        self._gathering, self._writing = threading.Lock(), threading.Lock()
        self._columns: Row = {}
        self._calls: dict[NodeCall, None] = {}
        self._series: dict[str, SeriesWriter] = defaultdict(SeriesWriter)
        self._grown: set[str] = set()
        self._points = 0
        self._rows: dict[Table, dict[Any, Row]] = defaultdict(dict)
        # What a failed write leaves behind goes into the next one.
        self._unwritten: dict[Table, dict[Any, Row]] = defaultdict(dict)
        self._unwritten_columns: Row = {}
        self._awaiting: list[Callable[[], None]] = []

    def update(self, **columns: Any) -> None:
        with self._gathering:
            self._columns |= columns

    def note(self, call: NodeCall) -> None:
        """Have the node's record written as it stands at the next flush."""
        with self._gathering:
            self._calls[call] = None

    def put(self, table: Table, row: Row) -> None:
        """Write a row with the run's own, replacing one with the same primary key."""
        with self._gathering:
            self._put(table, row)

    def _put(self, table: Table, row: Row) -> None:
        self._rows[table][tuple(row[column.name] for column in table.primary_key)] = row

    def when_written(self, callback: Callable[[], None]) -> None:
        """Call back once all that was gathered so far is committed, or never will be."""
        with self._gathering:
            self._awaiting.append(callback)

    def close(self) -> None:
        with self._writing:
            self._call_back(len(self._awaiting))

    def _call_back(self, count: int) -> None:
        callbacks = self._awaiting[:count]
        del self._awaiting[:count]
        for callback in callbacks:
            callback()

    def series_of(self, call: NodeCall) -> list[Row]:
        """The summary of each series that a node has emitted."""
        if not self._series:
            return []
        messages = {port.name for port in call.node.provides}
        with self._gathering:
            own = [item for item in self._series.items() if item[0].split(".")[1] in messages]
            return [{"name": encoding.storable(name)} | writer.summary() for name, writer in own]

    def add_points(self, batches: dict[str, Points]) -> None:
        with self._gathering:
            new = batches.keys() - self._series.keys()
            if new and max(map(len, new)) > MAX_SERIES_NAME:
                raise NodeFailed(
                    f"A series' name has at most {MAX_SERIES_NAME} characters, and the keys of an "
                    "emitted record are part of it. Shorten them."
                )
            if len(self._series) + len(new) > MAX_SERIES:
                raise NodeFailed(
                    f"A run keeps at most {MAX_SERIES} series, and each number in an emitted "
                    "record is one. Emit a list, or save the numbers as an artifact."
                )
            for name, points in batches.items():
                self._series[name].add(points)
                self._grown.add(name)
                self._points += len(points)
        if self._points > MAX_UNWRITTEN_POINTS:
            self.flush()  # holds the node back, rather than letting memory grow

    def finish(self, status: str, reason: str, result: Json) -> str | None:
        """End the run. Return its status, or None if it had already been ended."""
        self.update(
            status=status,
            status_reason=encoding.storable(reason),
            result=encoding.dump(result),
            finished_at=time.time(),
        )
        return self._write(finishing=True)

    def flush(self) -> None:
        if (
            self._columns
            or self._calls
            or self._grown
            or self._rows
            or self._unwritten
            or self._awaiting
        ):
            self._write(finishing=False)

    def commit(self, also: Callable[[Transaction], object]) -> bool:
        """Write now, with `also` in the same transaction. False if the run has been ended."""
        return self._write(finishing=False, also=also) is not None

    def _write(
        self, *, finishing: bool, also: Callable[[Transaction], object] | None = None
    ) -> str | None:
        with self._writing:
            with self._gathering:
                if "status" in self._columns and not finishing:
                    return None
                self._gather()
                awaiting = len(self._awaiting)
            columns = self._unwritten_columns
            statement = _update_while_running(tuple(columns))
            with self._database.write() as tx:
                values = {f"new_{column}": value for column, value in columns.items()}
                run = tx.one(statement, run=self._run_id, **values)
                for table, rows in self._unwritten.items() if run else ():
                    tx.upsert(table, list(rows.values()))
                if run and also:
                    also(tx)
            self._unwritten.clear()
            columns.clear()
            self._call_back(awaiting)
            return run["status"] if run else None

    def _gather(self) -> None:
        for name in self._grown:
            writer, key = self._series[name], {"run_id": self._run_id}
            key["name"] = encoding.storable(name)
            self._put(series, key | writer.summary() | {"source_run": None, "source_name": None})
            for chunk in writer.take_chunks():
                self._put(chunks, key | chunk)
        for call in self._calls:
            self._unwritten[run_nodes][call] = call.row()
        for table, rows in self._rows.items():
            self._unwritten[table] |= rows
        self._unwritten_columns |= self._columns
        for gathered in (self._grown, self._calls, self._rows, self._columns):
            gathered.clear()
        self._points = 0
