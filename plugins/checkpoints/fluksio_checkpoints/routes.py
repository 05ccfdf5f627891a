"""Resuming runs, and listing what they would resume from."""

import json
from functools import partial
from typing import Any

from flask import g
from sqlalchemy import bindparam, select, union_all

from fluksio_checkpoints.bequest import bequeath
from fluksio_checkpoints.tables import checkpoints, inheritances
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.runs.history import iso
from fluksio_core.store.database import Row

STATES = union_all(
    *(
        select(*table.c["node", "state"]).where(
            table.c.run_id == bindparam("run"), table.c.state.is_not(None)
        )
        for table in (checkpoints, inheritances)
    )
).order_by("node")


def _present(row: Row) -> Json:
    state = json.loads(row["state"])
    place = {"run": state["run"], "saved_at": iso(state["saved_at"]), "steps": state["steps"]}
    return {"node": row["node"], **place, "reference": state["reference"]}


def add_routes(blueprint: Any, engine: Engine) -> None:
    alongside = partial(bequeath, engine)

    def resume(run: str) -> tuple[Json, int]:
        """Submit a finished run again, to go on from its checkpoints and its finished nodes."""
        return engine.submissions.retry(run, g.actor, alongside), 202

    def resume_group(group: str) -> tuple[list[Json], int]:
        """Resume the runs of a sweep that have no attempt that is ok or pending."""
        return engine.submissions.retry_group(group, g.actor, alongside), 202

    def list_checkpoints(run: str) -> list[Json]:
        """The last checkpoint of each node that has one."""
        return list(map(_present, engine.database.all(STATES, run=engine.history.row(run)["id"])))

    queued = blueprint.alt_response(202, description="What was queued", success=True)
    blueprint.post("/runs/<run>/resume")(queued(resume))
    blueprint.post("/runs/groups/<group>/resume")(queued(resume_group))
    blueprint.get("/runs/<run>/checkpoints")(list_checkpoints)
