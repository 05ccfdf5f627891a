"""This plugin's tables."""

from pathlib import Path

from sqlalchemy import Column, Double, ForeignKey, MetaData, Table, Text

from fluksio_core.interfaces import Tables
from fluksio_core.tokens import token_table

metadata = MetaData()
TABLES = Tables("web", metadata, Path(__file__).with_name("migrations"), head="web_2")

api_tokens = token_table("tokens", metadata, Column("role", Text, nullable=False))

passes = Table(
    "passes",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("token", Text, ForeignKey("tokens.hash", ondelete="CASCADE"), nullable=False),
    Column("expires_at", Double, nullable=False),
)

dashboards = Table(
    "dashboards",
    metadata,
    Column("name", Text, primary_key=True),
    Column("published", Text),
    Column("draft", Text),
    Column("updated_at", Double, nullable=False),
)
