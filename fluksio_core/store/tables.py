"""The core's tables. JSON is kept as text, and times as seconds since the epoch."""

from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from fluksio_core.interfaces import Tables

metadata = MetaData()
CORE_TABLES = Tables("core", metadata, Path(__file__).with_name("migrations"), head="core_2")


def _where_set(column: str) -> dict[str, object]:
    return {
        f"{dialect}_where": text(f"{column} IS NOT NULL") for dialect in ("sqlite", "postgresql")
    }


flows = Table(
    "flows",
    metadata,
    Column("name", Text, primary_key=True),
    Column("published", Text),  # a digest in `documents`
    Column("draft", Text),
    Column("updated_at", Double, nullable=False),
    Column("discarded", Integer),  # the version of the last draft that was discarded
)

# Every flow document that was published or run, by digest, so that a run outlives its flow.
documents = Table(
    "documents",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("flow", Text, nullable=False),
    Column("flow_digest", Text, nullable=False),
    Column("flow_version", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("status_reason", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("seed", BigInteger),
    Column("group_id", Text),
    Column("parent_id", Text),
    Column("idempotency_key", Text),
    Column("draft", Boolean, nullable=False),
    Column("no_cache", Boolean, nullable=False),
    Column("labels", Text, nullable=False),
    Column("origin_commit", Text, nullable=False),
    Column("code_digest", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("executor", Text),
    Column("lease_until", Double),
    Column("cancel_requested", Boolean, nullable=False),
    Column("params_digest", Text, nullable=False),
    # Last, so that SQLite reaches the small columns without reading past these.
    Column("params", Text, nullable=False),
    Column("result", Text, nullable=False),
    Index("runs_by_flow", "flow", "seq"),
    Index("runs_by_status", "status", "seq"),
    Index("runs_by_group", "group_id", "seq", **_where_set("group_id")),  # type: ignore[arg-type]
    Index("runs_by_parent", "parent_id", **_where_set("parent_id")),  # type: ignore[arg-type]
    Index("runs_by_key", "flow", "idempotency_key", unique=True, **_where_set("idempotency_key")),  # type: ignore[arg-type]
)


def run_id_column(*, key: bool = True) -> Column[str]:
    """For a table whose rows are deleted with their run."""
    owner = ForeignKey(runs.c.id, ondelete="CASCADE")
    return Column("run_id", Text, owner, primary_key=key, nullable=False)


run_nodes = Table(
    "run_nodes",
    metadata,
    run_id_column(),
    Column("node", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("started_at", Double),
    Column("duration_ms", Double, nullable=False),
    Column("worker", Text, nullable=False),
    Column("cache_key", Text, nullable=False),
    Column("cached_from", Text, nullable=False),
    Column("notes", Text, nullable=False),
    Column("artifacts", Text, nullable=False),
    Column("outputs", Text),  # NULL if too long to keep
    Column("error", Text, nullable=False),
    Column("logs", Text, nullable=False),
)

series = Table(
    "series",
    metadata,
    run_id_column(),
    Column("name", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
    # NULL stands for NaN in these three.
    Column("last", Double),
    Column("min", Double),
    Column("max", Double),
    # Where the points are, if the node was restored from another run.
    Column("source_run", Text),
    Column("source_name", Text),
)

chunks = Table(
    "chunks",
    metadata,
    run_id_column(),
    Column("name", Text, primary_key=True),
    Column("first_step", BigInteger, primary_key=True),
    Column("count", Integer, nullable=False),
    Column("outline", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# Those that share the database through a broker. A web process has no `max_runs`.
processes = Table(
    "processes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("max_runs", Integer, nullable=False),
    Column("running", Integer, nullable=False),
    Column("artifacts", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)
