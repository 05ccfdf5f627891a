"""What was asked, and which run is which trial. How a trial went is read from its run."""

from pathlib import Path

from sqlalchemy import Column, Double, ForeignKey, Index, Integer, MetaData, Table, Text

from fluksio_core.interfaces import Tables
from fluksio_core.store.tables import run_id_column

metadata = MetaData()
TABLES = Tables("search", metadata, Path(__file__).with_name("migrations"), head="search_1")

searches = Table(
    "searches",
    metadata,
    Column("id", Text, primary_key=True),  # the group of its runs
    Column("flow", Text, nullable=False),
    Column("flow_digest", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("status_reason", Text, nullable=False),
    Column("asked", Integer, nullable=False),
    Column("actor", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("plan", Text, nullable=False),
    Index("searches_by_status", "status"),
)

trials = Table(
    "search_trials",
    metadata,
    Column("search_id", Text, ForeignKey(searches.c.id, ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("run_id", Text, nullable=False),  # no foreign key: a deleted trial still counts
    Column("point", Text, nullable=False),
)

# The code that a search's first trial read.
snapshots = Table(
    "search_snapshots",
    metadata,
    run_id_column(),
    Column("snapshot", Text, nullable=False),
)
