"""Brings a database to the current schema. Alembic is loaded only if there is history to apply."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Column, Connection, MetaData, String, Table, func, inspect, select
from sqlalchemy.exc import DBAPIError

from fluksio_core.errors import Conflict, Unavailable
from fluksio_core.interfaces import Tables
from fluksio_core.store.database import Database

if TYPE_CHECKING:
    from alembic.script import ScriptDirectory

POSTGRESQL_LOCK = 0x666C756B


def migrate(database: Database, parts: Sequence[Tables]) -> None:
    """Create or upgrade every part in one transaction; a newer database is refused untouched."""
    with _connected(database) as connection:
        if all(_revision(connection, part) == part.head for part in parts):
            return
        with _alone(database, connection):
            for part in parts:
                revision = _revision(connection, part)
                if revision is None:
                    part.metadata.create_all(connection, checkfirst=False)
                    versions = _version_table(part)
                    versions.create(connection)
                    connection.execute(versions.insert().values(version_num=part.head))
                elif revision != part.head:
                    _refuse_unknown(part, revision)
                    upgrade(connection, part)


def upgrade(connection: Connection, part: Tables) -> None:
    """Apply a part's Alembic revisions up to its head."""
    from alembic.config import Config
    from alembic.runtime.environment import EnvironmentContext

    scripts = _scripts(part)

    def steps(revision: Any, context: Any) -> Any:
        return scripts._upgrade_revs(part.head, revision)

    with EnvironmentContext(Config(), scripts, fn=steps) as environment:
        environment.configure(connection, version_table=_version_table(part).name)
        environment.run_migrations()


@contextmanager
def _connected(database: Database) -> Iterator[Connection]:
    try:
        with database.engine.connect() as connection:
            yield connection
    except DBAPIError as error:
        raise Unavailable(
            f"The database '{database.engine.url.database}' could not be opened: {error.orig}. "
            "Check its URL, its server and your access."
        ) from error


@contextmanager
def _alone(database: Database, connection: Connection) -> Iterator[None]:
    connection.exec_driver_sql(database.begin)
    try:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(POSTGRESQL_LOCK)))
        yield
    except BaseException:
        connection.exec_driver_sql("ROLLBACK")
        raise
    connection.exec_driver_sql("COMMIT")


def _version_table(part: Tables) -> Table:
    version = Column("version_num", String(32), primary_key=True)
    return Table(f"alembic_version_{part.name}", MetaData(), version)


def _revision(connection: Connection, part: Tables) -> str | None:
    versions = _version_table(part)
    if not inspect(connection).has_table(versions.name):
        return None
    revision: str | None = connection.scalar(select(versions.c.version_num))
    return revision


def _scripts(part: Tables) -> "ScriptDirectory":
    from alembic.script import ScriptDirectory

    return ScriptDirectory(Path(part.migrations), version_locations=[str(part.migrations)])


def _refuse_unknown(part: Tables, revision: str) -> None:
    if revision not in {script.revision for script in _scripts(part).walk_revisions()}:
        raise Conflict(
            f"The database was written by a newer Fluksio (its '{part.name}' tables are at "
            f"{revision}, and this version knows {part.head}). Upgrade Fluksio to open it."
        )
