"""Takes one node through its steps: restore or route and execute, then check its outputs."""

import time
from collections import Counter
from contextlib import nullcontext, suppress
from typing import Any

from fluksio_core.encoding import Json
from fluksio_core.errors import FluksioError, MachineGone, NodeFailed
from fluksio_core.flows.model import Port
from fluksio_core.flows.values import REFERENCES, mismatch, references_in
from fluksio_core.interfaces import HERE, Restored
from fluksio_core.runs.calls import NodeCall
from fluksio_core.store.tables import series


def call_node(call: NodeCall) -> None:
    perform(call)
    call.artifacts = _artifacts(call)
    _tell_plugins(call)
    call.run.recorder.note(call)
    _announce(call)


def perform(call: NodeCall) -> None:
    """Give the call a final status. Whatever goes wrong is the node's error."""
    run, node = call.run, call.node
    status = "ok"
    try:
        for port in node.requires:
            _check(port, call.inputs[port.port])
        if not run.lasting and (restored := run.engine.hook.restore_node(call=call)):
            status, outputs = "cached", _restore(call, restored)
        else:
            outputs = _execute(call)
        check_outputs(call, outputs)
        call.outputs, call.status = outputs, status
    except FluksioError as error:
        call.fail(str(error), error.details if isinstance(error, NodeFailed) else str(error))
    except Exception as error:
        run.log_fault(f"Node {node.name} of run {run.id} met a fault in the engine")
        call.fail(f"The engine failed: {error!r}", f"The engine failed: {error!r}. See its log.")
    if call.stopped and call.status == "error":
        call.status, call.error = "cancelled", ""
    call.settle()


def _restore(call: NodeCall, restored: Restored) -> Json:
    call.cached_from, call.worker, call.saved = restored.run_id, HERE.worker, list(restored.saved)
    for summary in restored.series:
        name = f"{call.run.flow.name}.{summary['name'].partition('.')[2]}"
        link = {"name": name, "source_run": restored.run_id, "source_name": summary["name"]}
        call.run.recorder.put(series, summary | link | {"run_id": call.run.id})
        call.notes.setdefault("cached_series", []).append(name)
    return restored.outputs


def _execute(call: NodeCall) -> Json:
    while True:
        with suppress(MachineGone):
            return _execute_where_routed(call)


def _execute_where_routed(call: NodeCall) -> Json:
    run = call.run
    placement = run.engine.hook.route_node(call=call) or HERE
    try:
        with nullcontext() if placement.uses_engine_cpus else run.slot.away():
            if placement.uses_engine_cpus:
                run.slot.hold(run.stop)
            if call.stopped:
                raise NodeFailed("Stopped before it started.")
            call.worker = placement.worker
            if not run.lasting:
                run.engine.hook.node_starting(call=call, placement=placement)
            call.start()
            started = time.perf_counter()
            try:
                returned = run.sessions[call.node.type].execute(call, placement)
            finally:
                call.duration_ms = round((time.perf_counter() - started) * 1000, 3)
    finally:
        placement.release()
    emitted = call.emissions.last_values()
    return emitted if _returned_nothing(call, returned, emitted) else emitted | returned


def _returned_nothing(call: NodeCall, returned: Json, emitted: Json) -> bool:
    """A lone port takes whatever is returned, so None is told from no value here.

    It is none after an emission, and in a live flow unless the port can hold it.
    """
    if not (call.node.document["bare"] and list(returned.values()) == [None]):
        return False
    return bool(emitted or (call.run.lasting and call.node.provides[0].dtype != "json"))


def _tell_plugins(call: NodeCall) -> None:
    try:
        call.run.engine.hook.node_finished(call=call)
    except FluksioError as error:
        call.fail(str(error), str(error))
    except Exception as error:
        call.run.log_fault(f"A plugin failed on node {call.node.name} of run {call.run.id}")
        call.fail(f"A plugin failed: {error!r}", f"A plugin failed: {error!r}. See the log.")


def _check(port: Port, value: Any) -> None:
    if problem := mismatch(port.dtype, port.item, value):
        raise NodeFailed(f"Port '{port.port}' {problem}. Change the value or the port's dtype.")


def check_outputs(call: NodeCall, outputs: Json) -> None:
    ports = {port.port: port for port in call.node.provides}
    for key in outputs.keys() - ports.keys():
        raise NodeFailed(f"The node gave a value for '{key}', which is not one of its ports.")
    saved = {reference["digest"] for reference in call.saved}
    for key, port in ports.items():
        if key in outputs:
            _check(port, outputs[key])
        elif not call.run.lasting and port.name in call.run.flow.needed:
            raise NodeFailed(f"The node gave no value for its port '{key}'. Return or yield one.")
        if port.dtype in REFERENCES or port.item in REFERENCES:
            for _, reference in references_in(outputs.get(key), key):
                digest = reference["digest"]
                if digest not in saved and call.run.engine.artifacts.size(digest) is None:
                    raise NodeFailed(f"Port '{key}' refers to {digest}, which is not in the store.")


def _artifacts(call: NodeCall) -> list[Json]:
    """What the outputs refer to, then what was only saved, such as a last checkpoint."""
    node, flow = call.node, call.run.flow.name
    named = {
        path: reference
        for port in node.provides
        for path, reference in references_in(call.outputs.get(port.port), f"{flow}.{port.name}")
    }
    returned = {reference["digest"] for reference in named.values()}
    if others := [reference for reference in call.saved if reference["digest"] not in returned]:
        named |= _by_file_name(node.name, others)
    return [
        {
            "name": name,
            "node": node.name,
            "digest": reference["digest"],
            "size": reference["size"],
            "media_type": reference.get("media_type", "application/octet-stream"),
            "filename": reference.get("name", ""),
        }
        for name, reference in named.items()
    ]


def _by_file_name(node: str, saved: list[Json]) -> Json:
    """Of several with one file name the last gets that name, and those before it a number too."""
    latest_first = {(r["name"] or r["digest"][7:19], r["digest"]): r for r in reversed(saved)}
    totals, counted = Counter(name for name, _ in latest_first), Counter[str]()
    named = {}
    for (name, _), reference in reversed(latest_first.items()):
        counted[name] += 1
        number = f"/{counted[name]}" * (counted[name] < totals[name])
        named[f"{node}/{name}{number}"] = reference
    return named


def _announce(call: NodeCall) -> None:
    run, node, now = call.run, call.node, time.time()
    if call.status not in ("ok", "cached"):
        run.announce("node_error", node=node.name, status=call.status, error=call.summary)
        return
    emitted = call.emissions.last_values()
    for port in node.provides:
        value = call.outputs.get(port.port)
        if port.port in call.outputs and emitted.get(port.port, emitted) is not value:
            call.announce(port, None, [now], [value])
    run.announce("node_executed", node=node.name, status=call.status, duration_ms=call.duration_ms)
