"""This plugin's tables. Artifacts are named by bare hex, since `sha256:` would be a reference."""

from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    MetaData,
    Table,
    Text,
    true,
)

from fluksio_core.interfaces import Tables
from fluksio_core.store.tables import run_id_column

metadata = MetaData()
TABLES = Tables("provenance", metadata, Path(__file__).with_name("migrations"), "provenance_2")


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
    run_id_column(),
    Column("node", Text, primary_key=True),
    Column("dependencies", Text, nullable=False),
)

reproductions = Table(
    "reproductions",
    metadata,
    run_id_column(),
    Column("original", Text, nullable=False),
    Index("reproductions_by_original", "original"),
)

links = Table(
    "artifact_links",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("made", Boolean, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    run_id_column(key=False),
    Column("roles", Text, nullable=False),
    Index("artifact_links_by_run", "run_id"),
)

# The finished runs whose links are all there.
linked = Table("linked_runs", metadata, run_id_column())

claims = Table(
    "artifact_claims",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("claimed_at", Double, nullable=False),
    # False while nobody but whoever first saved the blob has claimed it.
    Column("shared", Boolean, nullable=False, server_default=true()),
)
