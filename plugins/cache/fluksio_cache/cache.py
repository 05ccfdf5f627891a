"""Looks a call up before it executes, and records it afterwards."""

import json
import logging
import os
import time
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from fluksio_cache.checking import changes
from fluksio_cache.dependencies import Collector, Dependency
from fluksio_cache.entries import BY_KEY, entries
from fluksio_cache.explaining import Explainer, sentence
from fluksio_cache.fingerprint import Stage
from fluksio_cache.flights import Flights
from fluksio_cache.mentions import Mentions, strings_in
from fluksio_cache.place import Place
from fluksio_cache.reach import Outlines, Reach
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import NodeFailed
from fluksio_core.flows.model import Node
from fluksio_core.interfaces import NodeCode, Restored
from fluksio_core.runs.calls import MAX_KEPT_OUTPUTS, NodeCall
from fluksio_core.store.database import Row

log = logging.getLogger(__name__)


@dataclass
class Execution:
    """What is noted before a node executes, for its entry afterwards."""

    stage: Stage
    parts: Json
    arguments: str
    given: Mentions | None
    collector: Collector | None


class Cache:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database = engine, engine.database
        self._home = os.path.realpath(engine.settings.home)
        self._outlines = Outlines()
        self._stages: WeakKeyDictionary[Node, Stage] = WeakKeyDictionary()
        self._explainer = Explainer(engine.database)
        self._flights = Flights(engine.database.locks)
        self._executions: dict[NodeCall, Execution] = {}

    def restore(self, call: NodeCall) -> Restored | None:
        code = call.run.sessions[call.node.type].code(call.node)
        if code is None:
            return None
        if not call.node.document["cache"]:
            call.notes["cache_miss"] = "caching is off for this node"
            return None
        stage = self._stage(call.node, code)
        call.cache_key, varying = stage.fingerprint(call)
        found = "the run asked for no cache" if call.run.no_cache else self._find(call, stage)
        if isinstance(found, Restored):
            return found
        parts = stage.parts | varying | {"snapshot": code.snapshot}
        arguments = stage.arguments(varying)
        reason = found or self._explainer.why(call.node.name, stage, parts, arguments)
        call.notes["cache_miss"] = call.run.masker.mask(reason)
        strings = strings_in([*call.inputs.values(), *call.node.settings.values()])
        given = Mentions({"": strings}, code.folder, constants=False) if strings else None
        named = _named(stage.mentions, given)
        collector = self._collector(code, named, given) if named or given else None
        self._executions[call] = Execution(stage, parts, arguments, given, collector)
        return None

    def _stage(self, node: Node, code: NodeCode) -> Stage:
        stage = self._stages.get(node)
        if stage is None or stage.code is not code:
            stage = self._stages[node] = Stage(node, code, self._outlines)
        return stage

    def _collector(
        self, code: NodeCode, named: dict[str, bool], given: Mentions | None
    ) -> Collector:
        return Collector(Place(code, self._home), named, given.file_names if given else set())

    def _find(self, call: NodeCall, stage: Stage) -> Restored | str:
        """An execution that still holds; else why the latest with this key does not, if any."""
        rows = self._database.all(BY_KEY, key=call.cache_key)
        found = self._first_valid(call, stage, rows)
        while not isinstance(found, Restored):
            other = self._flights.owner(call.cache_key)
            taken = self._flights.take(call)
            if call.stopped:
                raise NodeFailed("The run was stopped.")
            checked, rows = rows, self._database.all(BY_KEY, key=call.cache_key)
            found = found if rows == checked else self._first_valid(call, stage, rows)
            # If the work ended and still cannot be reused, taking turns would only be slower.
            if taken or (other and other.status != "cancelled"):
                break
        return found

    def _first_valid(self, call: NodeCall, stage: Stage, rows: list[Row]) -> Restored | str:
        reason = ""
        for row in rows:
            if not (problem := self._problem(stage, row)):
                return _restored(call, row)
            reason = reason or problem
        return reason

    def _problem(self, stage: Stage, row: Row) -> str:
        if row["outputs"] is None:
            return f"its outputs are over {MAX_KEPT_OUTPUTS} characters; save them as an artifact"
        for artifact in json.loads(row["artifacts"]) if row["artifacts"] != "[]" else ():
            if self._engine.artifacts.size(artifact["digest"]) != artifact["size"]:
                return f"the artifact {artifact['name']} is no longer in the store"
        if row["dependencies"] == "[]":
            return ""
        return sentence(changes(json.loads(row["dependencies"]), Place(stage.code, self._home)))

    def record(self, call: NodeCall) -> None:
        execution, recorded = self._executions.pop(call, None), False
        try:
            # Dependencies are checked on this machine, so only what ran here can be reused.
            if execution and call.status == "ok" and call.worker == "local":
                recorded = self._record(call, execution)
        except Exception:
            log.exception("Node %s of run %s could not be cached", call.node.name, call.run.id)
        finally:
            self._flights.land(call, recorded=recorded)

    def _record(self, call: NodeCall, execution: Execution) -> bool:
        dependencies = self._dependencies(call, execution)
        if dependencies is None:
            return False
        recorder = call.run.recorder
        entry = {
            "run_id": call.run.id,
            "node": call.node.name,
            "key": call.cache_key,
            "arguments": execution.arguments,
            "created_at": time.time(),
            "series": encoding.dump(series) if (series := recorder.series_of(call)) else "[]",
            "parts": encoding.dump(execution.parts),
            "dependencies": encoding.dump(dependencies) if dependencies else "[]",
        }
        self._explainer.remember(call.node.name, execution.parts)
        recorder.note(call)
        recorder.put(entries, entry)
        return True

    def _dependencies(self, call: NodeCall, execution: Execution) -> list[Dependency] | None:
        """None if they cannot be known."""
        stage, report = execution.stage, call.reports.get("observing")
        if report is None:
            return None
        code, modules = stage.code, stage.reach.modules
        named = _named(stage.mentions, execution.given)
        # A path that the node returns is of no use to the next one once its file is gone.
        if returned := strings_in(call.outputs.values()):
            paths = Mentions({"": {text for text in returned if "/" in text}}, code.folder)
            named = dict.fromkeys(paths.existing(), True) | named
        if not (report["seen"] or report["modules"] or named or execution.collector):
            return []
        place = Place(code, self._home)
        if place.libraries.changed_since(int(call.run.started_at * 1e9)):
            return None  # there is no telling which version it loaded
        if computed := {place.relative(path) for path, _ in report["modules"]} - modules.keys():
            strings = Reach(code, self._outlines, computed).strings
            named = _named(Mentions(strings, code.folder), None) | named
        collector = execution.collector or self._collector(code, {}, None)
        return collector.collect(report, modules, named)


def _named(constants: Mentions, given: Mentions | None) -> dict[str, bool]:
    """Existing paths. A constant such as "models" is seldom about the package of that name."""
    named = dict.fromkeys(constants.existing(), False)
    return named | dict.fromkeys(given.existing(), True) if given else named


def _restored(call: NodeCall, row: Row) -> Restored:
    if row["artifacts"] == row["series"] == "[]":
        return Restored(row["run_id"], json.loads(row["outputs"]))
    saved = [
        {key: artifact[key] for key in ("digest", "size", "media_type")}
        | {"name": artifact["filename"]}
        for artifact in json.loads(row["artifacts"])
    ]
    return Restored(row["run_id"], json.loads(row["outputs"]), saved, json.loads(row["series"]))
