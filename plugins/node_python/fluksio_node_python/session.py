"""The runners of one run, and which of them takes a call."""

import json
import threading
from dataclasses import dataclass
from functools import partial

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed
from fluksio_core.flows.model import Node
from fluksio_core.interfaces import NodeCode, Placement
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_node_python.pool import BARE, Key, Pool
from fluksio_node_python.process import Process


@dataclass(frozen=True)
class FrozenCode:
    digest: str
    project: Json
    calls: dict[str, Json]
    nodes: dict[str, NodeCode]
    """Both by node id."""


class Session:
    def __init__(self, run: ActiveRun, pool: Pool, code: FrozenCode) -> None:
        self._run, self._pool, self._code = run, pool, code
        self.code_digest = code.digest
        self._cwd: str = code.project["root"]
        self._scratch = str(run.scratch)
        self._idle: list[Process] = []
        self._lock = threading.Lock()

    def code(self, node: Node) -> NodeCode:
        return self._code.nodes[node.id]

    def execute(self, call: NodeCall, placement: Placement) -> Json:
        frame = self._code.calls[call.node.id] | {
            "arguments": call.inputs | _changed_settings(call),
            "seed": call.seed,
            "cwd": self._cwd,
            "scratch": self._scratch,
            "environment": placement.environment,
            "last": call.position == len(self._run.flow.nodes) - 1,
        }
        shared = not placement.environment
        signature = self._pool.signatures.get((self._cwd, call.node.name))
        process = (shared and self._reuse(signature)) or self._start(self._key(signature or ""))
        reply = process.call(call, frame)
        if reply["op"] == "again":
            process.end()
            if reply["stale"]:
                self._pool.refresh()
            process = self._start(BARE)
            reply = process.call(call, frame)
        self._learn(call, process, reply["reports"]["warming"])
        call.reports = reply["reports"]
        spent = any(
            report.get("spent") for report in call.reports.values() if isinstance(report, dict)
        )
        if shared and not spent and "error" not in reply:
            with self._lock:
                self._idle.append(process)
        else:
            process.end(wait=not shared)
        if "error" in reply:
            raise NodeFailed(reply["summary"], reply["error"])
        return {port: json.loads(text) for port, text in reply.get("outputs", {}).items()}

    def _key(self, signature: str) -> Key:
        return self._cwd, self._run.flow.name, signature

    def _reuse(self, signature: str | None) -> Process | None:
        with self._lock:
            for process in reversed(self._idle):
                if signature in (None, process.signature):
                    self._idle.remove(process)
                    return process
        return None

    def _start(self, key: Key) -> Process:
        self._run.afterwards.append(partial(self._pool.replenish, key))
        return Process(self._pool.take(key), self._code.project, self._run.engine.settings.grace)

    def _learn(self, call: NodeCall, process: Process, report: Json) -> None:
        process.signature = self._pool.signatures[self._cwd, call.node.name] = report["signature"]
        if report["imports"]:
            self._pool.learn(self._key(process.signature), report)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()


def _changed_settings(call: NodeCall) -> Json:
    """Settings left at the function's default are not passed: the code may have a newer one."""
    settings, defaults = call.settings(), call.node.document["defaults"]
    return {
        name: value
        for name, value in settings.items()
        if name not in defaults or encoding.dump(value) != encoding.dump(defaults[name])
    }
