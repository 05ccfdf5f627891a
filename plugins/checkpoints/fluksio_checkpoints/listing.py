"""What a run would resume from, for its page and for lineage."""

import json
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Select, bindparam, select, union_all

from fluksio_checkpoints.tables import checkpoints, inheritances
from fluksio_core.encoding import Json
from fluksio_core.runs.history import iso
from fluksio_core.store.database import Database, Row

DOUBTS = {
    "order": "a checkpoint seems to have been saved before its step was yielded or emitted",
    "handler": "a checkpoint was saved by a signal handler, which can cut in anywhere",
    "thread": "a checkpoint was saved by another thread than the node's",
}
STATES = union_all(
    *(
        select(*table.c["node", "state"]).where(
            table.c.run_id == bindparam("run"), table.c.state.is_not(None)
        )
        for table in (checkpoints, inheritances)
    )
).order_by("node")


def of_run(database: Database, run_id: str) -> list[Json]:
    return list(map(_present, database.all(STATES, run=run_id)))


def _present(row: Row) -> Json:
    state = json.loads(row["state"])
    place = {"run": state["run"], "saved_at": iso(state["saved_at"]), "steps": state["steps"]}
    doubt = DOUBTS.get(state.get("doubt"), "")
    return {"node": row["node"], **place, "doubt": doubt, "reference": state["reference"]}


def made_and_used(database: Database, runs: Select[Any]) -> Iterator[Json]:
    for row in database.all(select(checkpoints).where(checkpoints.c.run_id.in_(runs))):
        state = json.loads(row["state"])
        link = {"run_id": row["run_id"], "node": row["node"].partition(".")[2], "name": ""}
        last = state["reference"]["digest"]
        own = state["run"] == row["run_id"]
        yield link | {"digest": last, "role": "checkpoint" if own else "resumed", "made": own}
        if own and state.get("loaded"):
            yield link | {"digest": f"sha256:{state['loaded']}", "role": "resumed", "made": False}
