"""Keeps a search on the code that its first trial read, whatever becomes of the project."""

from typing import cast

from sqlalchemy import bindparam, select, update

from fluksio_core.engine import Engine
from fluksio_core.flows.model import Flow
from fluksio_core.interfaces import CodeSession
from fluksio_core.runs.calls import NodeCall
from fluksio_core.store.database import Row
from fluksio_core.store.tables import runs
from fluksio_search.tables import searches, snapshots

NOTED = select(snapshots.c.snapshot, runs.c.origin_commit)
NOTED = NOTED.join(runs, runs.c.id == snapshots.c.run_id).where(runs.c.group_id == bindparam("id"))
PIN = update(searches).where(searches.c.id == bindparam("search"))
PIN = PIN.values(flow_digest=bindparam("digest"))


def is_pinned(flow: Flow) -> bool:
    """Without a project, all the code is in the document."""
    return flow.origin is None or bool(flow.origin.get("pinned"))


def note_snapshot(call: NodeCall) -> None:
    run = call.run
    if call.position == 0 and run.flow.origin and not is_pinned(run.flow):
        with_code = (node for node in run.flow.nodes if hasattr(run.sessions[node.type], "code"))
        snapshot = run.flow.origin["snapshot"]
        if node := next(with_code, None):
            snapshot = cast(CodeSession, run.sessions[node.type]).code(node).snapshot
        run.recorder.put(snapshots, {"run_id": run.id, "snapshot": snapshot})


def pinned_flow(engine: Engine, search: Row) -> Flow:
    """The flow for the next trial. It is not pinned until some trial has started."""
    flow = engine.catalog.by_digest(search["flow_digest"])
    if (
        flow.origin
        and not is_pinned(flow)
        and (noted := engine.database.one(NOTED, id=search["id"]))
    ):
        pin = {"snapshot": noted["snapshot"], "commit": noted["origin_commit"], "pinned": True}
        flow = engine.catalog.keep(flow.document | {"origin": flow.origin | pin})
        with engine.database.write() as tx:
            tx.run(PIN, search=search["id"], digest=flow.digest)
    return flow
