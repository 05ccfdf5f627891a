"""Reading a whole database as it is at one moment, while others write."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from fluksio_core.store.database import Database


@contextmanager
def one_moment(database: Database) -> Iterator[Connection]:
    with database.engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ")
            connection.exec_driver_sql("SET idle_in_transaction_session_timeout = 0")
        else:
            connection.exec_driver_sql("BEGIN")
        yield connection
