"""Finds every artifact that the database mentions, also in the tables of disabled plugins."""

import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, LargeBinary, Text, cast, column, inspect, select, table
from sqlalchemy.exc import DBAPIError
from sqlalchemy.types import Boolean, DateTime, Float, Integer

from fluksio_core.errors import Unavailable
from fluksio_core.flows.values import DIGEST
from fluksio_core.store.database import Database
from fluksio_core.store.moments import one_moment
from fluksio_core.store.tables import chunks

BATCH = 100
IN_BYTES = re.compile(DIGEST.pattern.encode())


def referenced(database: Database) -> set[str]:
    """As of one moment, or a reference that moves between tables could be missed in both."""
    found: set[str] = set()
    try:
        with one_moment(database) as connection:
            for value in _values(connection):
                if isinstance(value, str):
                    found.update(DIGEST.findall(value))
                elif isinstance(value, (bytes, memoryview)):
                    found.update(digest.decode() for digest in IN_BYTES.findall(value))
    except DBAPIError as error:
        raise Unavailable(f"The database failed: {error.orig}. Nothing was freed.") from error
    return found


def _values(connection: Connection) -> Iterator[Any]:
    for (_, name), columns in inspect(connection).get_multi_columns().items():
        for described in columns:
            kind, field = described["type"], column(described["name"], described["type"])
            if name == chunks.name or isinstance(kind, (Boolean, DateTime, Float, Integer)):
                continue
            text = cast(field, Text)
            # Bytes too, since a project's code may name an artifact.
            binary = isinstance(kind, LargeBinary)
            statement = select(field) if binary else select(text).where(text.like("%sha256:%"))
            statement = statement.select_from(table(name)).execution_options(yield_per=BATCH)
            yield from connection.scalars(statement)
