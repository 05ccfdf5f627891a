"""A row for each node that was sampled, with its samples as columns in JSON."""

import json
from pathlib import Path

from sqlalchemy import Column, MetaData, Table, Text, bindparam, select

from fluksio_core.encoding import Json
from fluksio_core.interfaces import Tables
from fluksio_core.store.database import Database
from fluksio_core.store.tables import run_id_column

metadata = MetaData()
usage = Table(
    "node_usage",
    metadata,
    run_id_column(),
    Column("node", Text, primary_key=True),
    Column("samples", Text, nullable=False),
)
TABLES = Tables("usage", metadata, Path(__file__).with_name("migrations"), head="usage_1")
OF_RUN = select(usage).where(usage.c.run_id == bindparam("run")).order_by(usage.c.node)


def of_run(database: Database, run_id: str) -> list[Json]:
    rows = database.all(OF_RUN, run=run_id)
    return [{"node": row["node"]} | json.loads(row["samples"]) for row in rows]
