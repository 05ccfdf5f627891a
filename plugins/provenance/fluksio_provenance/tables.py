"""This plugin's tables. Artifacts are named by bare hex, since `sha256:` would be a reference."""

from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Table,
    Text,
    true,
)

from fluksio_core.interfaces import Tables
from fluksio_core.store.tables import runs

metadata = MetaData()
TABLES = Tables("provenance", metadata, Path(__file__).with_name("migrations"), "provenance_2")


def _run_id(*, key: bool = True) -> Column[str]:
    owner = ForeignKey(runs.c.id, ondelete="CASCADE")
    return Column("run_id", Text, owner, primary_key=key, nullable=False)


def bare(digest: str) -> str:
    return digest.removeprefix("sha256:")


# A node's record names its own in the note `environment`.
environments = Table(
    "environments",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

# The dependencies of executions that the cache keeps no entry for.
observations = Table(
    "observations",
    metadata,
    _run_id(),
    Column("node", Text, primary_key=True),
    Column("dependencies", Text, nullable=False),
)

reproductions = Table(
    "reproductions",
    metadata,
    _run_id(),
    Column("original", Text, nullable=False),
    Index("reproductions_by_original", "original"),
)

links = Table(
    "artifact_links",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("made", Boolean, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    _run_id(key=False),
    Column("roles", Text, nullable=False),
    Index("artifact_links_by_run", "run_id"),
)

# The finished runs whose links are all there.
linked = Table("linked_runs", metadata, _run_id())

claims = Table(
    "artifact_claims",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("claimed_at", Double, nullable=False),
    # False while nobody but whoever first saved the blob has claimed it.
    Column("shared", Boolean, nullable=False, server_default=true()),
)
