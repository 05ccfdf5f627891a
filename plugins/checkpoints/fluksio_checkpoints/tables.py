"""A run's own checkpoints, and what a resumed run has been left and has not yet taken over."""

from pathlib import Path

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

from fluksio_core.interfaces import Tables
from fluksio_core.store.tables import run_id_column

metadata = MetaData()


def _of_node() -> list[Column[str]]:
    return [
        run_id_column(),
        Column("node", Text, primary_key=True),
    ]


# A node's last checkpoint. The points before it are in the same run's series.
checkpoints = Table("checkpoints", metadata, *_of_node(), Column("state", Text, nullable=False))

# The artifacts that the node had saved by then. Each checkpoint adds only the new ones.
saved_pages = Table(
    "checkpoint_artifacts",
    metadata,
    *_of_node(),
    Column("first", BigInteger, primary_key=True),
    Column("saved", Text, nullable=False),
)

inheritances = Table(
    "inheritances",
    metadata,
    *_of_node(),
    Column("state", Text),  # as in `checkpoints`
    Column("finished", Text),  # the node's record, if it had finished
    Column("saved", Text, nullable=False),
    Column("emitted", Text, nullable=False),  # by message, what other plugins keep
)

inherited_chunks = Table(
    "inherited_chunks",
    metadata,
    *_of_node(),
    Column("path", Text, primary_key=True),  # a series' name without its flow
    Column("first_step", BigInteger, primary_key=True),
    Column("count", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

TABLES = Tables(
    "checkpoints", metadata, Path(__file__).with_name("migrations"), head="checkpoints_1"
)
