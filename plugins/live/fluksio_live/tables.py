"""What of a live flow outlasts the engine. Values are JSON, and names are `<flow>.<message>`."""

from pathlib import Path

from sqlalchemy import Boolean, Column, Double, MetaData, Table, Text

from fluksio_core.interfaces import Tables

metadata = MetaData()
live_flows = Table(
    "live_flows",
    metadata,
    Column("name", Text, primary_key=True),
    Column("enabled", Boolean, nullable=False),
    Column("since", Double, nullable=False),  # when it was last published, started or stopped
    Column("owner", Text),
    Column("place", Text),  # the owner's machine and data folder
    Column("lease_until", Double),
    Column("hosted_since", Double),  # the `since` that the owner has acted on
    Column("seen", Text, nullable=False),  # by message, the time of the last that was delivered
)
live_nodes = Table(
    "live_nodes",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("node", Text, primary_key=True),
    Column("state", Text, nullable=False),
)
live_values = Table(
    "live_values",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ts", Double, nullable=False),
    Column("value", Text, nullable=False),
)
live_points = Table(
    "live_points",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ts", Double, primary_key=True),
    Column("value", Text, nullable=False),
)
TABLES = Tables("live", metadata, Path(__file__).with_name("migrations"), head="live_1")
