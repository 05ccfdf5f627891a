"""What people wrote about runs, and the index that filters are answered from.

The index is wide: each field has a number, and so a column on a page of `WIDTH` columns. A filter
is then one pass over narrow rows, however many conditions it has.
"""

from pathlib import Path
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Select,
    Table,
    Text,
    event,
    func,
    select,
)

from fluksio_core.interfaces import Tables
from fluksio_core.store.tables import run_id_column
from fluksio_query.triggers import follow_runs

WIDTH = 128
SLOTS = [f"c{slot}" for slot in range(WIDTH)]
PAGE_SPAN = 1 << 40
POSTGRESQL_LOCKS = 0x71756572

metadata = MetaData()
annotations = Table(
    "query_annotations",
    metadata,
    run_id_column(),
    Column("name", Text, nullable=False),
    Column("tags", Text, nullable=False),
    Column("note", Text, nullable=False),
)

# The runs that the index has yet to read. Each writer adds a row with a mark of its own, so that
# none waits for another, and none is taken for a change that has been read already.
due = Table(
    "query_due",
    metadata,
    Column("seq", BigInteger, primary_key=True),
    Column("mark", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Each `param.` and `metric.` field that a run has had, with the kinds of value that it held.
paths = Table(
    "query_paths",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("number", Integer, nullable=False, unique=True),
    Column("kinds", Integer, nullable=False),
    Column("path", Text, nullable=False),  # as JSON
)

# A run has a row on page 0, and on each other page where it has a value.
cells = Table(
    "query_cells",
    metadata,
    # page * PAGE_SPAN + seq, as one number, by which SQLite finds a row fastest.
    Column(
        "place", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    Column("seq", BigInteger, nullable=False),
    Column("run_id", Text, nullable=False),
    *(Column(slot, LargeBinary) for slot in SLOTS),
    Index("query_cells_by_run", "seq"),
    info={"derived": True},
)
TABLES = Tables("query", metadata, Path(__file__).with_name("migrations"), head="query_1")


def taking_turns(lock: int) -> Select[Any]:
    """Makes PostgreSQL's transactions that start with it wait for each other, as SQLite's do."""
    # Its statistics lag behind a table that grows fast, and it would read all of it for each batch.
    by_index = func.set_config("enable_seqscan", "off", True)
    return select(func.pg_advisory_xact_lock(POSTGRESQL_LOCKS + lock), by_index)


@event.listens_for(metadata, "after_create")
def _created(target: MetaData, connection: Connection, **_: Any) -> None:
    follow_runs(connection)
