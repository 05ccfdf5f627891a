"""What one node of a resumed run was left, and how that becomes the run's own."""

import json
import math
from bisect import bisect_left
from typing import Any, Self

from sqlalchemy import Table, and_, bindparam, delete, select

from fluksio_checkpoints import identity
from fluksio_checkpoints.tables import inheritances, inherited_chunks
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.values import reference_to
from fluksio_core.interfaces import Restored
from fluksio_core.runs.calls import NodeCall
from fluksio_core.runs.series import unpack
from fluksio_core.store.database import Row, Transaction


def _of_node(table: Table) -> Any:
    return and_(table.c.run_id == bindparam("run"), table.c.node == bindparam("name"))


LEFT = select(inheritances).where(_of_node(inheritances))
PLACES = select(*inherited_chunks.c["path", "first_step"]).where(_of_node(inherited_chunks))
CHUNK = PLACES.add_columns(*inherited_chunks.c["count", "data"]).where(
    inherited_chunks.c.path == bindparam("path"),
    inherited_chunks.c.first_step == bindparam("first_step"),
)
PLACES = PLACES.order_by(inherited_chunks.c.path, inherited_chunks.c.first_step)
DROP = [delete(table).where(_of_node(table)) for table in (inheritances, inherited_chunks)]
NO_WORK = {"key": "", "whole": ""}  # which no call matches


class Inheritance:
    def __init__(self, call: NodeCall, row: Row) -> None:
        self._call, self._engine = call, call.run.engine
        self._key = {"run": call.run.id, "name": call.node.name}
        self.state: Json | None = json.loads(row["state"] or "null")
        self.saved: list[Json] = json.loads(row["saved"])
        self._finished: Json | None = json.loads(row["finished"] or "null")
        self._emitted: dict[str, list[Any]] = json.loads(row["emitted"])
        self.change = ""
        """Why a finished result does not stand, although it is the same work."""

    @classmethod
    def of(cls, call: NodeCall) -> Self | None:
        if not hasattr(call.run.sessions[call.node.type], "code"):
            return None
        row = call.run.engine.database.one(LEFT, run=call.run.id, name=call.node.name)
        return cls(call, row) if row else None

    @property
    def finished_in(self) -> str:
        """The run that executed the node to its end, if one did."""
        return self._finished["run"] if self._finished else ""

    def restore(self, cached: Restored | None) -> Restored | None:
        """The earlier result, if the node had finished the very work that it is given now."""
        call, run, finished = self._call, self._call.run, self._finished
        code_digest = run.sessions[call.node.type].code_digest
        facts = {"params": run.params, "seed": run.seed, "code_digest": code_digest}
        work = identity.work_of(run.flow, call.node, call.inputs, facts)
        if not (finished and identity.same(finished, {"key": call.cache_key, "whole": work})):
            return None
        if not (cached and cached.run_id == finished["run"]):
            self.change = self._change_since(finished)
        if self.change:
            return None
        saved = list(map(reference_to, finished["artifacts"]))
        if any(self._engine.artifacts.size(reference["digest"]) is None for reference in saved):
            return None
        self.replay({port.name: (0, math.inf) for port in call.node.provides})
        call.notes.pop("cache_miss", None)
        if finished["resumed"]:
            call.notes["resumed"] = finished["resumed"]
        return Restored(finished["run"], finished["outputs"], saved)

    def _change_since(self, finished: Json) -> str:
        """In what the node used. That is not asked of an uncached one."""
        if not (self._call.cache_key and finished["key"]):
            return ""
        kept = finished.get("dependencies")
        change = (
            self._engine.hook.dependencies_changed(call=self._call, kept=kept) if kept else None
        )
        return "what it had read is no longer known" if change is None else str(change)

    def replay(self, spans: dict[str, tuple[int, float]]) -> None:
        """Record what was emitted from one step and before another, by message."""
        call, database = self._call, self._engine.database
        for place in database.all(PLACES, **self._key):
            start, end = spans.get(place["path"].partition(".")[0], (0, 0))
            if place["first_step"] < end:
                (points,) = unpack(database.all(CHUNK, **self._key, **place))
                wanted = points[bisect_left(points.steps, start) : bisect_left(points.steps, end)]
                if wanted:
                    call.run.recorder.add_points({f"{call.run.flow.name}.{place['path']}": wanted})
        for port in call.node.provides:
            start, end = spans.get(port.name, (0, 0))
            kept = self._emitted.get(port.name, [])
            if kept := kept[start : int(min(end, len(kept)))]:
                times, values = map(list, zip(*kept, strict=True))
                self._engine.hook.node_emitted(
                    call=call, port=port, step=start, times=times, values=values
                )

    def settle(self, tx: Transaction, *, restored: bool) -> None:
        """Drop it. A restored result's dependencies stay, for a run that resumes this one."""
        for statement in DROP:
            tx.run(statement, **self._key)
        if restored and (finished := self._finished) and finished.get("dependencies"):
            kept = {name: finished[name] for name in ("run", "dependencies")}
            row = {"run_id": self._call.run.id, "node": self._call.node.name, "state": None}
            row |= {"finished": encoding.dump(kept | NO_WORK), "saved": "[]", "emitted": "{}"}
            tx.upsert(inheritances, [row])
