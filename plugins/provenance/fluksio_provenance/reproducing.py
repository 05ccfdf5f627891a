"""Submits a run's stored flow and code again, and says which runs repeat which."""

import json
import os
import socket
from importlib.machinery import EXTENSION_SUFFIXES

from sqlalchemy import bindparam, select

from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, Invalid, listing
from fluksio_core.flows.model import Flow
from fluksio_core.interfaces import HERE
from fluksio_core.runs.history import PENDING, present
from fluksio_core.runs.submissions import Request
from fluksio_core.store.database import Row, Transaction
from fluksio_core.store.tables import runs
from fluksio_provenance.record import Record
from fluksio_provenance.states import has_changed
from fluksio_provenance.tables import reproductions

MOST_LISTED = 20
ORIGINAL = select(reproductions.c.original).where(reproductions.c.run_id == bindparam("run"))
REPEATS = select(runs).join(reproductions, reproductions.c.run_id == runs.c.id)
REPEATS = REPEATS.where(reproductions.c.original == bindparam("run"))
REPEATS = REPEATS.order_by(runs.c.seq.desc()).limit(MOST_LISTED)


def reproduce(record: Record, actor: str, *, overwrite: bool) -> Json:
    row = record.row
    if row["status"] in PENDING:
        raise Invalid(f"Run {record.id} is still {row['status']}. Wait for it, or cancel it.")
    record.require_code()
    if names := not overwrite and endangered(record):
        raise Conflict(
            f"Run {record.id} wrote {listing(names, 5)} in its project, and would do so again "
            "over what is there now. Move that away, or reproduce with `--overwrite`."
        )

    def note(tx: Transaction, new: list[Row]) -> None:
        tx.upsert(reproductions, [{"run_id": run["id"], "original": record.id} for run in new])

    params = json.loads(row["params"])
    request = Request(params, row["seed"], no_cache=True, cause="reproduce", actor=actor)
    return record.engine.submissions.submit_flow(_pinned(record), [request], note)[0]


def _pinned(record: Record) -> Flow:
    origin = record.flow.origin
    if not (origin and record.snapshot):
        return record.flow
    # No snapshot holds compiled or git-ignored modules, so those that it loaded stay importable.
    unstored = {
        name
        for kind, name, state in record.dependencies("module", "file")
        if state and name not in record.files
        if kind == "module" or name.endswith(tuple(EXTENSION_SUFFIXES))
    }
    pin = {"snapshot": record.snapshot, "commit": record.row["origin_commit"], "pinned": True}
    document = record.flow.document | {"origin": origin | pin | {"sealed": sorted(unstored)}}
    return record.engine.catalog.keep(document)


def endangered(record: Record) -> list[str]:
    """The project's files that the run wrote, and that something else has changed since."""
    origin = record.flow.origin
    if origin is None or origin["host"] != socket.gethostname():
        return []
    unchanged: dict[str, bool] = {}  # several nodes may have written one file in turn
    for execution in record.executions.values():
        for kind, name, state in execution.dependencies or ():
            if kind == "output" and execution.worker == HERE.worker and not os.path.isabs(name):
                changed = has_changed(os.path.join(record.root, name), state)
                unchanged[name] = unchanged.get(name) or not changed
    return sorted(name for name, same in unchanged.items() if not same)


def summary(record: Record) -> Json:
    database = record.engine.database
    original = database.one(ORIGINAL, run=record.id)
    read = {name for _, name, state in record.dependencies("file") if isinstance(state, list)}
    folders = {f"{name}/" for _, name, _ in record.dependencies("tree")}
    return {
        "run": record.id,
        "flow_version": record.row["flow_version"],
        "snapshot": record.snapshot,
        "files": sorted(record.files),
        "environments": record.environments(),
        "data": sorted(read | folders),
        "unknown": record.gaps(),
        "reproduces": original and original["original"],
        "reproductions": list(map(present, database.all(REPEATS, run=record.id))),
    }
