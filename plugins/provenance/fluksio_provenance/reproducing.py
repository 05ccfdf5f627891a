"""Submits a run's stored flow and code again, and says which runs repeat which."""

import json
import os
import socket
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES

from sqlalchemy import bindparam, select

from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, Invalid, NotFound, listing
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
    if not overwrite:
        _refuse_overwriting(record)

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
    pin["root"] = folder_of(record)
    document = record.flow.document | {"origin": origin | pin | {"sealed": sorted(unstored)}}
    return record.engine.catalog.keep(document)


def _is_here(origin: Json | None) -> bool:
    return bool(origin and origin["host"] == socket.gethostname() and os.path.isdir(origin["root"]))


def folder_of(record: Record) -> str:
    """Where a reproduction runs: the run's folder or, if that is gone, the flow's present one."""
    if not (origin := record.flow.origin):
        return ""
    if origin["host"] == socket.gethostname() and not _is_here(origin):
        with suppress(NotFound):
            latest = record.engine.catalog.get(record.flow.name).working["origin"]
            origin = latest if _is_here(latest) else origin
    return str(origin["root"])


def _refuse_overwriting(record: Record) -> None:
    folder = folder_of(record)
    if not (record.flow.origin and _is_here(record.flow.origin | {"root": folder})):
        return
    if names := _endangered(record, folder):
        raise Conflict(
            f"Run {record.id} wrote {listing(names, 5)} in {folder}, and would do so again "
            "over what is there now. Move that away, or reproduce with `--overwrite`."
        )
    executions = record.executions.items()
    here = {node: e for node, e in executions if e.worker == HERE.worker}
    unknown = {
        "came from the cache of a run that was deleted": [n for n, e in executions if e.deleted],
        "went on from a checkpoint": [node for node in record.resumed() if node in here],
        "was cut short or not observed": [n for n, e in here.items() if e.dependencies is None],
    }
    for why, nodes in unknown.items():
        if nodes:
            raise Conflict(
                f"In run {record.id}, {listing(nodes, 5)} {why}, so which files it writes in "
                f"{folder} is not known. If none of them matters, reproduce with `--overwrite`."
            )


def _endangered(record: Record, folder: str) -> list[str]:
    """The project's files that the run wrote, and that something else has changed since."""
    unchanged: dict[str, bool] = {}  # several nodes may have written one file in turn
    for execution in record.executions.values():
        for kind, name, state in execution.dependencies or ():
            if kind == "output" and execution.worker == HERE.worker and not os.path.isabs(name):
                changed = has_changed(os.path.join(folder, name), state)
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
        "folder": folder_of(record),
        "files": sorted(record.files),
        "environments": record.environments(),
        "data": sorted(read | folders),
        "unknown": record.gaps(),
        "reproduces": original and original["original"],
        "reproductions": list(map(present, database.all(REPEATS, run=record.id))),
    }
