"""An index of the executions in the run history. Outputs stay on the node's own record."""

from pathlib import Path

from sqlalchemy import Column, Double, Index, MetaData, Table, Text, bindparam, select

from fluksio_core.interfaces import Tables
from fluksio_core.store.tables import run_id_column, run_nodes

# Executions of one key differ in what they read, such as two versions of a data file.
MOST_PER_KEY = 8
MOST_RECENT = 32

metadata = MetaData()
entries = Table(
    "cache_entries",
    metadata,
    run_id_column(),
    Column("node", Text, primary_key=True),
    Column("key", Text, nullable=False),  # empty if it is kept only for its dependencies
    Column("arguments", Text, nullable=False),  # a digest of the inputs, the settings and the seed
    Column("created_at", Double, nullable=False),
    Column("series", Text, nullable=False),
    Column("parts", Text, nullable=False),
    Column("dependencies", Text, nullable=False),
    Index("cache_by_key", "key", "created_at"),
    Index("cache_by_node", "node", "created_at"),
    Index("cache_by_arguments", "arguments", "created_at"),
)
TABLES = Tables("cache", metadata, Path(__file__).with_name("migrations"), head="cache_1")

_NEWEST = entries.c.created_at.desc()
_RECORD = (run_nodes.c.run_id == entries.c.run_id) & (run_nodes.c.node == entries.c.node)
BY_KEY = (
    select(
        *entries.c["run_id", "series", "dependencies"],
        *run_nodes.c["outputs", "artifacts", "worker"],
    )
    .join(run_nodes, _RECORD)
    .where(entries.c.key == bindparam("key"))
    .order_by(_NEWEST)
    .limit(MOST_PER_KEY)
)
BY_KEY_IN_RUN = BY_KEY.where(entries.c.run_id == bindparam("run"))
# By its record's key, since the entry of a resumed execution has none.
OF_EXECUTION = (
    select(entries.c.dependencies, run_nodes.c.worker)
    .join(run_nodes, _RECORD)
    .where(
        entries.c.run_id == bindparam("run"),
        run_nodes.c.cache_key == bindparam("key"),
    )
    .order_by(entries.c.node != bindparam("node"))
    .limit(1)
)
_PARTS = select(entries.c.parts).where(entries.c.key != "").order_by(_NEWEST)
RECENT = _PARTS.where(entries.c.node == bindparam("node")).limit(MOST_RECENT)
SAME_ARGUMENTS = _PARTS.where(entries.c.arguments == bindparam("arguments")).limit(1)
OF_RUN = select(*entries.c["node", "dependencies"]).where(entries.c.run_id == bindparam("run"))
