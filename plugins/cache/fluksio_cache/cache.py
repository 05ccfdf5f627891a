"""Follows a call: its key and lookup, what it names as it starts, and its entry afterwards."""

import json
import logging
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakKeyDictionary

from fluksio_cache.entries import entries
from fluksio_cache.explaining import Explainer
from fluksio_cache.extensions.stamps import FOLDER, SIZE
from fluksio_cache.fingerprint import Stage
from fluksio_cache.flights import Flights
from fluksio_cache.inspectors import Inspectors
from fluksio_cache.lookup import Lookup
from fluksio_cache.outline import MAX_PATH
from fluksio_cache.reach import Outlines, Reach
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import MachineGone, NodeFailed
from fluksio_core.flows.model import Node
from fluksio_core.flows.values import is_reference
from fluksio_core.interfaces import CodeSession, Machine, NodeCode, Placement, Restored
from fluksio_core.runs.calls import NodeCall

log = logging.getLogger(__name__)


@dataclass
class Execution:
    """What is noted before a node executes, for its entry afterwards."""

    id: str
    stage: Stage
    parts: Json
    arguments: str
    machine: Machine | None = None
    place: Json = field(default_factory=dict)
    """Empty until the machine's inspector has been told of the call."""


def strings_in(values: Iterable[Any]) -> list[str]:
    strings, pending = set(), list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            strings.add(value[:MAX_PATH])
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict) and not is_reference(value) and "$secret" not in value:
            pending += [*value, *value.values()]
    return list(strings)


class Cache:
    def __init__(self, engine: Engine) -> None:
        self._outlines, self._inspectors = Outlines(), Inspectors()
        self._stages: WeakKeyDictionary[Node, Stage] = WeakKeyDictionary()
        self._explainer = Explainer(engine.database)
        self._flights = Flights(engine.database.locks)
        self._lookup = Lookup(engine, self._flights, self._inspectors)
        self._executions: dict[NodeCall, Execution] = {}

    def restore(self, call: NodeCall) -> Restored | None:
        session = call.run.sessions[call.node.type]
        if not hasattr(session, "code"):
            return None
        code = cast(CodeSession, session).code(call.node)
        if not call.node.document["cache"]:
            call.notes["cache_miss"] = "caching is off for this node"
            return None
        stage = self._stage(call.node, code)
        call.cache_key, varying = stage.fingerprint(call)
        found = "the run asked for no cache" if call.run.no_cache else self._lookup.find(call, code)
        if isinstance(found, Restored):
            return found
        parts = stage.parts | varying | {"snapshot": code.snapshot}
        arguments = stage.arguments(varying)
        reason = found or self._explainer.why(call.node.name, stage, parts, arguments)
        call.notes["cache_miss"] = call.run.masker.mask(reason)
        self._executions[call] = Execution(f"{call.run.id} {call.node.id}", stage, parts, arguments)
        return None

    def change_since(self, call: NodeCall, kept: Json) -> str:
        """For a resumed run, whose later nodes may have added to a folder that this one made."""
        code = cast(CodeSession, call.run.sessions[call.node.type]).code(call.node)
        dependencies = []
        for kind, name, state in json.loads(kept["dependencies"]):
            if kind == "tree" and (made := state.get("made")) is not None:
                dependencies.append(["output", name, FOLDER])
                dependencies += [["output", name + f, [s[SIZE], s, None]] for f, s in made.items()]
            else:
                dependencies.append([kind, name, state])
        return self._lookup.changed(call, code, kept | {"dependencies": json.dumps(dependencies)})

    def _stage(self, node: Node, code: NodeCode) -> Stage:
        stage = self._stages.get(node)
        if stage is None or stage.code is not code:
            stage = self._stages[node] = Stage(node, code, self._outlines)
        return stage

    def begin(self, call: NodeCall, placement: Placement) -> None:
        execution = self._executions.get(call)
        if execution is None:
            return
        stage, machine = execution.stage, placement.machine
        strings = strings_in([*call.inputs.values(), *call.node.settings.values()])
        place = stage.code.place(machine)
        self._inspectors.ask(
            machine, "begin", execution.id, place, stage.digest, stage.reach.strings, strings
        )
        execution.machine, execution.place = machine, place

    def record(self, call: NodeCall) -> None:
        execution, recorded = self._executions.pop(call, None), False
        try:
            with suppress(MachineGone, NodeFailed):  # the result stands, though it is not reused
                recorded = bool(execution and execution.place and self._record(call, execution))
        except Exception:
            log.exception("Node %s of run %s could not be cached", call.node.name, call.run.id)
        finally:
            self._flights.land(call, recorded=recorded)

    def _record(self, call: NodeCall, execution: Execution) -> bool:
        report = call.reports.get("observing")
        if call.status != "ok" or not report:
            self._inspectors.ask(execution.machine, "discard", execution.id)
            return False
        dependencies = self._dependencies(call, execution, report)
        if dependencies is None:
            return False
        recorder = call.run.recorder
        entry = {
            "run_id": call.run.id,
            "node": call.node.name,
            "key": call.cache_key if call.reusable else "",
            "arguments": execution.arguments,
            "created_at": time.time(),
            "series": encoding.dump(series) if (series := recorder.series_of(call)) else "[]",
            "parts": encoding.dump(execution.parts),
            "dependencies": encoding.dump(dependencies) if dependencies else "[]",
        }
        if call.reusable:
            self._explainer.remember(call.node.name, execution.parts)
        recorder.note(call)
        recorder.put(entries, entry)
        return call.reusable

    def _dependencies(self, call: NodeCall, execution: Execution, report: Json) -> Any:
        stage, folder = execution.stage, execution.place["folder"]
        # The modules that it reaches statically are in the key already.
        computed = {}
        for path, digest in report["modules"]:
            name = path.removeprefix(f"{folder}/")
            name = os.path.relpath(path, folder) if name == path else name
            if stage.reach.modules.get(name) != digest:
                computed[name] = digest
        named = (
            name.removeprefix(f"{folder}/") for kind, name, _ in report["seen"] if kind == "named"
        )
        scripts = [name for name in map(os.path.normpath, named) if name in stage.code.files]
        reach = (computed or scripts) and Reach(stage.code, self._outlines, computed, scripts)
        if reach and scripts:  # another interpreter is not observed, so its imports are worked out
            computed = reach.modules | computed
            libraries = [["library", top, None] for top in reach.top_level_imports()]
            report = report | {"seen": libraries + report["seen"]}
        # A path that the node returns is of no use to the next one once its file is gone.
        returned = [
            text for text in strings_in(call.outputs.values()) if "/" in text or "." in text
        ]
        hints = {
            "constants": reach and reach.strings,
            "returned": returned and {"": returned},
            "remote": execution.machine is not None,
        }
        arguments = execution.id, execution.place, report | {"modules": computed}, hints
        return self._inspectors.ask(execution.machine, "finish", *arguments)
