"""Keeps and reads emitted images. Those of a cached node stay with the run that executed it."""

import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Select, bindparam, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.runs.calls import ActiveRun
from fluksio_core.store.database import Database, Transaction
from fluksio_core.store.tables import run_nodes
from fluksio_images.tables import images

OF_MESSAGE = select(*images.c["step", "ts", "reference"]).where(
    images.c.run_id == bindparam("run"), images.c.message == bindparam("message")
)
NEWEST = OF_MESSAGE.order_by(images.c.step.desc()).limit(1)
PAGE = OF_MESSAGE.where(images.c.step >= bindparam("start")).order_by(images.c.step)
PAGE = PAGE.limit(bindparam("limit"))
OF_RUN = select(*images.c["message", "reference"]).where(images.c.run_id == bindparam("run"))
SOURCE = select(run_nodes.c.cached_from).where(
    run_nodes.c.run_id == bindparam("run"), run_nodes.c.node == bindparam("node")
)


def keep(run: ActiveRun, message: str, first: int, times: list[float], values: list[Json]) -> None:
    for step, (moment, value) in enumerate(zip(times, values, strict=True), first):
        row = {"step": step, "ts": moment, "reference": encoding.dump(value)}
        run.recorder.put(images, {"run_id": run.id, "message": message} | row)


def emitted_in(database: Database, runs: Select[Any]) -> Iterator[Json]:
    """A run at a time, since each may have many."""
    for run in database.all(select(images.c.run_id).where(images.c.run_id.in_(runs)).distinct()):
        for row in database.all(OF_RUN, run=run["run_id"]):
            role = {"role": "image", "made": True, "node": "", "name": row["message"]}
            yield run | role | {"digest": json.loads(row["reference"])["digest"]}


class Album:
    """The images that one node of a run emitted on one message."""

    def __init__(
        self, reader: Database | Transaction, run_id: str, node: str, message: str
    ) -> None:
        self._reader, self._message, self.run_id = reader, message, run_id
        newest = reader.one(NEWEST, run=run_id, message=message)
        record = None if newest else reader.one(SOURCE, run=run_id, node=node)
        if record and record["cached_from"]:
            self.run_id = record["cached_from"]
            newest = reader.one(NEWEST, run=self.run_id, message=message)
        self.count: int = newest["step"] + 1 if newest else 0

    def page(self, start: int, limit: int) -> list[dict[str, Any]]:
        rows = self._reader.all(
            PAGE, run=self.run_id, message=self._message, start=start, limit=limit
        )
        return [row | {"reference": json.loads(row["reference"])} for row in rows]
