"""A row for each emitted image."""

from pathlib import Path

from sqlalchemy import BigInteger, Column, Double, MetaData, Table, Text

from fluksio_core.interfaces import Tables
from fluksio_core.store.tables import run_id_column

metadata = MetaData()
images = Table(
    "images",
    metadata,
    run_id_column(),
    Column("message", Text, primary_key=True),  # without the flow, since the cache spans flows
    Column("step", BigInteger, primary_key=True),
    Column("ts", Double, nullable=False),
    Column("reference", Text, nullable=False),
)
TABLES = Tables("images", metadata, Path(__file__).with_name("migrations"), head="images_1")
