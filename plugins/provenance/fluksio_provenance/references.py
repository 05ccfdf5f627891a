"""Finds every artifact that the database mentions, also in the tables of disabled plugins."""

import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    LargeBinary,
    Text,
    cast,
    column,
    func,
    inspect,
    or_,
    select,
    table,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.types import Boolean, DateTime, Float, Integer

from fluksio_core.engine import Engine
from fluksio_core.errors import Unavailable
from fluksio_core.flows.values import DIGEST
from fluksio_core.store.moments import one_moment
from fluksio_core.store.tables import chunks

BATCH = 100
IN_BYTES = re.compile(DIGEST.pattern.encode())


def referenced(engine: Engine) -> set[str]:
    """As of one moment, or a reference that moves between tables could be missed in both."""
    found: set[str] = set()
    tables = (table for some in engine.tables for table in some.metadata.tables.values())
    # An index of other tables may still mention a run that was deleted.
    skipped = {chunks.name, *(table.name for table in tables if table.info.get("derived"))}
    try:
        with one_moment(engine.database) as connection:
            for value in _values(connection, skipped):
                if isinstance(value, str):
                    found.update(DIGEST.findall(value))
                elif isinstance(value, (bytes, memoryview)):
                    found.update(digest.decode() for digest in IN_BYTES.findall(value))
    except DBAPIError as error:
        raise Unavailable(f"The database failed: {error.orig}. Nothing was freed.") from error
    return found


def _values(connection: Connection, skipped: set[str]) -> Iterator[Any]:
    """One pass over each table, in which the database picks the rows that may hold a digest."""
    for (_, name), columns in inspect(connection).get_multi_columns().items():
        fields = [
            # Bytes too, since a project's code may name an artifact.
            field if isinstance(field.type, LargeBinary) else cast(field, Text)
            for field in (column(described["name"], described["type"]) for described in columns)
            if not isinstance(field.type, (Boolean, DateTime, Float, Integer))
        ]
        if fields and name not in skipped:
            wanted = or_(*(_mentions(field, connection.dialect.name) for field in fields))
            statement = select(*fields).select_from(table(name)).where(wanted)
            for row in connection.execute(statement.execution_options(yield_per=BATCH)):
                yield from row


def _mentions(field: ColumnElement[Any], dialect: str) -> ColumnElement[bool]:
    if not isinstance(field.type, LargeBinary):
        return field.like("%sha256:%")
    if dialect == "sqlite":  # whose LIKE stops at the first zero byte
        return func.instr(field, b"sha256:") > 0
    return field.bool_op("LIKE")(b"%sha256:%")
