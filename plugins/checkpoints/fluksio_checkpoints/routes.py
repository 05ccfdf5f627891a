"""Resuming runs, and listing what they would resume from."""

from functools import partial
from typing import Any

from flask import g

from fluksio_checkpoints.bequest import bequeath
from fluksio_checkpoints.listing import of_run
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine


def add_routes(blueprint: Any, engine: Engine) -> None:
    alongside = partial(bequeath, engine)

    def resume(run: str) -> tuple[Json, int]:
        """Submit a finished run again, to go on from its checkpoints and its finished nodes."""
        return blueprint.accepted([engine.submissions.retry(run, g.actor, alongside)])[0], 202

    def resume_group(group: str) -> tuple[list[Json], int]:
        """Resume the runs of a sweep that have no attempt that is ok or pending."""
        return blueprint.accepted(engine.submissions.retry_group(group, g.actor, alongside)), 202

    def list_checkpoints(run: str) -> list[Json]:
        """The last checkpoint of each node that has one."""
        return of_run(engine.database, engine.history.row(run)["id"])

    queued = blueprint.alt_response(202, description="What was queued", success=True)
    blueprint.post("/runs/<run>/resume")(queued(resume))
    blueprint.post("/runs/groups/<group>/resume")(queued(resume_group))
    blueprint.get("/runs/<run>/checkpoints")(list_checkpoints)
