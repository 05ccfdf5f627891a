"""Copies a whole history from one store to another. A backup is simply a data folder."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, func, select
from sqlalchemy.exc import DBAPIError

from fluksio_core.encoding import Json
from fluksio_core.engine import DATABASE_FILE, KEY_FILE, Engine
from fluksio_core.errors import Conflict, Invalid, Unavailable
from fluksio_core.runtime import runner
from fluksio_core.secrets import KEY_ROW
from fluksio_core.settings import Settings
from fluksio_core.store.database import Row, Transaction
from fluksio_core.store.moments import one_moment
from fluksio_core.store.tables import flows, processes, runs, secrets

BATCH = 200
PATIENCE = 600.0


@contextmanager
def _opened(settings: Settings) -> Iterator[Engine]:
    """An engine that is never started, and so changes no run."""
    engine = Engine(settings)
    try:
        yield engine
    finally:
        engine.close()


def back_up(settings: Settings, target: Path) -> Json:
    if not settings.database and not (settings.home / DATABASE_FILE).exists():
        raise Invalid(f"There is no history in {settings.home}. Name it with --data-dir.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Conflict(f"{target} exists. Name a new folder for the backup.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # It gets its name only once it is whole.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fluksio-") as scratch:
        staged = Path(scratch, "backup")
        with (
            _opened(settings) as source,
            _opened(Settings(staged)) as copy,
            source.artifacts.alone(PATIENCE),  # or `gc` could free what the copied rows name
        ):
            counts = _copy(source, copy)
        staged.replace(target)
    return counts


def restore(backup: Path, settings: Settings) -> Json:
    if not (backup / DATABASE_FILE).is_file():
        raise Invalid(f"{backup} is neither a backup nor a data folder: it has no {DATABASE_FILE}.")
    with _opened(settings) as target, tempfile.TemporaryDirectory(dir=target.scratch) as scratch:
        if any(target.database.one(select(table).limit(1)) for table in (runs, flows)):
            raise Conflict("The target already has flows or runs. Restore into an empty one.")
        # Opening may migrate, and the backup must stay as it is.
        _copy_sqlite(backup / DATABASE_FILE, Path(scratch, DATABASE_FILE))
        if (backup / KEY_FILE).exists():
            shutil.copy(backup / KEY_FILE, scratch)
        with (
            _opened(Settings(Path(scratch), artifacts=str(backup / "artifacts"))) as source,
            target.artifacts.alone(PATIENCE),  # nothing refers to them until the rows are in
        ):
            return _copy(source, target)


def _copy_sqlite(source: Path, target: Path) -> None:
    # A file without a log is whole by itself, and can then be read from a read-only disk.
    mode = "mode=ro" if os.path.exists(f"{source}-wal") else "immutable=1"
    try:
        with (
            closing(sqlite3.connect(f"{source.as_uri()}?{mode}", uri=True)) as reader,
            closing(sqlite3.connect(target)) as writer,
        ):
            reader.backup(writer)
    except sqlite3.Error as error:
        raise Invalid(f"{source} cannot be read: {error}. Use another backup.") from None


def _copy(source: Engine, target: Engine) -> Json:
    """The rows of one moment, and at least the artifacts that they name. Rows go in last."""
    tables = [table for part in source.tables for table in part.metadata.sorted_tables]
    try:
        with one_moment(source.database) as reader:
            counts = {"runs": reader.scalar(select(func.count()).select_from(runs))}
            counts["artifacts"] = _copy_artifacts(source, target)
            stored = reader.execute(select(secrets).where(secrets.c.name != KEY_ROW)).all()
            sealed = [
                target.secrets.seal(n, source.secrets.unseal(n, value)) for n, value in stored
            ]
            with target.database.write() as tx:
                tx.upsert(secrets, sealed)
                for table in tables:
                    if table not in (secrets, processes):
                        _copy_table(reader, tx, table)
    except DBAPIError as error:
        raise Unavailable(f"The database failed: {error.orig}. Nothing was copied.") from error
    return counts


def _copy_artifacts(source: Engine, target: Engine) -> int:
    digests = source.artifacts.digests()
    for digest in digests:
        _copy_artifact(source, target, digest)
    return len(digests)


def _copy_artifact(source: Engine, target: Engine, digest: str) -> None:
    try:
        if target.artifacts.size(digest) is None:
            with source.artifacts.open(digest) as reader:
                target.artifacts.save(iter(lambda: reader.read(runner.BLOCK), b""), digest)
    except Invalid:
        raise Invalid(f"The artifact {digest} is damaged. Delete or replace it.") from None


def _copy_table(reader: Connection, tx: Transaction, table: Table) -> None:
    rows = reader.execute(select(table).execution_options(yield_per=BATCH)).mappings()
    for batch in rows.partitions():
        copied: list[Row] = [dict(row) for row in batch]
        tx.upsert(table, copied, overwrite=False)
    tx.continue_numbering(table)
