"""Finds an earlier execution that still holds."""

import json

from fluksio_cache.entries import BY_KEY, BY_KEY_IN_RUN
from fluksio_cache.explaining import MOST_REASONS, sentence
from fluksio_cache.flights import Flights
from fluksio_cache.inspectors import Inspectors
from fluksio_core.engine import Engine
from fluksio_core.errors import MachineGone, NodeFailed
from fluksio_core.flows.values import reference_to
from fluksio_core.interfaces import HERE, Machine, NodeCode, Restored
from fluksio_core.runs.calls import MAX_KEPT_OUTPUTS, NodeCall
from fluksio_core.store.database import Row


class Lookup:
    def __init__(self, engine: Engine, flights: Flights, inspectors: Inspectors) -> None:
        self._engine, self._flights, self._inspectors = engine, flights, inspectors

    def find(self, call: NodeCall, code: NodeCode) -> Restored | str:
        """What to restore; else why the latest execution with this key will not do, if any."""
        rows = self._candidates(call)
        found = self._first_valid(call, code, rows)
        while not isinstance(found, Restored):
            other = self._flights.owner(call.cache_key)
            taken = self._flights.take(call)
            if call.stopped:
                raise NodeFailed("The run was stopped.")
            checked, rows = rows, self._candidates(call)
            found = found if rows == checked else self._first_valid(call, code, rows)
            # If the work ended and still cannot be reused, taking turns would only be slower.
            if taken or (other and other.status != "cancelled"):
                break
        return found

    def _candidates(self, call: NodeCall) -> list[Row]:
        database, key = self._engine.database, call.cache_key
        rows = database.all(BY_KEY, key=key)
        if run := call.preferred_run:
            others = [row for row in rows if row["run_id"] != run]
            return database.all(BY_KEY_IN_RUN, key=key, run=run) + others
        return rows

    def _first_valid(self, call: NodeCall, code: NodeCode, rows: list[Row]) -> Restored | str:
        reason = ""
        for row in rows:
            if not (problem := self._lost(row) or self.changed(call, code, row)):
                return _restored(row)
            reason = reason or problem
        return reason

    def _lost(self, row: Row) -> str:
        if row["outputs"] is None:
            return f"its outputs are over {MAX_KEPT_OUTPUTS} characters; save them as an artifact"
        for artifact in json.loads(row["artifacts"]) if row["artifacts"] != "[]" else ():
            if self._engine.artifacts.size(artifact["digest"]) != artifact["size"]:
                return f"the artifact {artifact['name']} is no longer in the store"
        return ""

    def changed(self, call: NodeCall, code: NodeCode, row: Row) -> str:
        """Checks on a machine that could run the node now; on the same one, if it can."""
        machines = (call.node.routed and self._engine.hook.locate_node(call=call)) or []
        if bool(machines) == (row["worker"] == HERE.worker):
            return f"it ran on {'this machine' if machines else row['worker']} before"
        if row["dependencies"] == "[]":
            return ""
        machine: Machine | None = min(machines, key=lambda m: m.name != row["worker"], default=None)
        dependencies = json.loads(row["dependencies"])
        modules = {name for kind, name, _ in dependencies if kind == "module"}
        try:
            place = code.place(machine) | {
                "frozen": {m: code.files[m] for m in modules & code.files.keys()}
            }
            return sentence(
                self._inspectors.ask(machine, "changes", place, dependencies, MOST_REASONS + 1)
            )
        except MachineGone:
            return self.changed(call, code, row)


def _restored(row: Row) -> Restored:
    if row["artifacts"] == row["series"] == "[]":
        return Restored(row["run_id"], json.loads(row["outputs"]))
    saved = list(map(reference_to, json.loads(row["artifacts"])))
    return Restored(row["run_id"], json.loads(row["outputs"]), saved, json.loads(row["series"]))
