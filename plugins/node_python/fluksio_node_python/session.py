"""The runners of one run, and which of them takes a call."""

import json
import threading
from contextlib import nullcontext
from functools import partial
from weakref import WeakKeyDictionary

from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed
from fluksio_core.flows.model import Node
from fluksio_core.interfaces import Machine, NodeCode, Placement, RunnerHandle
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_core.runtime import runner
from fluksio_node_python.layout import FrozenCode
from fluksio_node_python.pool import BARE, Key, Pool, Pools
from fluksio_node_python.process import Process

MOST_ATTEMPTS = 3
# A live node keeps to one process, which holds its globals. Past this many, nodes share them.
SEATS = 64


class Session:
    def __init__(self, run: ActiveRun, pools: Pools, code: FrozenCode) -> None:
        self._run, self._pools, self._code = run, pools, code
        self.code_digest = code.digest
        self._idle: dict[Process, int] = {}
        """Each with its seat, which is 0 throughout a run."""
        self._seats = [threading.Lock() for _ in range(SEATS * run.lasting)]
        self._signatures: dict[str, str] = {}
        """The pool's may be a draft's by now, which must not cost a live node its process."""
        self._leases: WeakKeyDictionary[runner.Runner, None] = WeakKeyDictionary()
        run.on_lease.append(self._renew)
        self._scratches: dict[Machine, str] = {}
        self._lock = threading.Lock()

    def code(self, node: Node) -> NodeCode:
        return self._code.nodes[node.id]

    def execute(self, call: NodeCall, placement: Placement) -> Json:
        machine = placement.machine
        try:
            with self._seats[self._seat(call)] if self._seats else nullcontext():
                return self._execute(call, placement)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            if machine is None:
                raise
            machine.drop(f"it answered a call with nonsense ({error!r:.100})")
            raise NodeFailed(f"Worker '{machine.name}' gave a malformed answer.") from None

    def _seat(self, call: NodeCall) -> int:
        return call.position % SEATS if self._seats else 0

    def _execute(self, call: NodeCall, placement: Placement) -> Json:
        machine, shared = placement.machine, not placement.environment
        scratch = f"{machine.scratch}/{self._run.id}" if machine else str(self._run.scratch)
        if machine and machine not in self._scratches:
            self._meet(machine, scratch)
        frame = self._code.layout(machine).calls[call.node.id] | {
            "arguments": call.inputs | _changed_settings(call),
            "seed": call.seed,
            "handed": call.handed,
            "scratch": scratch,
            "environment": placement.environment,
            "last": not shared or call.position == len(self._run.flow.nodes) - 1,
        }
        if machine is None and self._run.engine.artifacts.beside_scratch:
            frame["beside_store"] = True
        if lasting := self._run.lasting:
            frame |= {"lasting": True, "last": True, "scratch": f"{scratch}/{call.node.id}"}
        process, reply = self._call(call, frame, machine, shared=shared)
        keep = False
        try:
            call.reports = reply["reports"]
            self._learn(call, process, call.reports.get("warming"))
            keep = lasting
            if "error" in reply:
                raise NodeFailed(str(reply["summary"]), str(reply["error"]))
            outputs = {port: json.loads(text) for port, text in reply["outputs"].items()}
            if machine:
                call.refuse_foreign(call.emissions.last_values() | outputs)
            keep = lasting or not reply["spent"]
            return outputs
        finally:
            if shared and keep:
                with self._lock:
                    self._idle[process] = self._seat(call)
            else:
                process.end(wait=not shared)  # a GPU is free only once the process is gone

    def _meet(self, machine: Machine, scratch: str) -> None:
        """Also forget the machines that are gone: a live flow outlasts any number of them."""
        with self._lock:
            self._idle = {p: s for p, s in self._idle.items() if not (p.machine and p.machine.gone)}
            self._scratches = {m: path for m, path in self._scratches.items() if not m.gone}
            self._scratches[machine] = scratch

    def _call(
        self, call: NodeCall, frame: Json, machine: Machine | None, *, shared: bool
    ) -> tuple[Process, Json]:
        pool = self._pools.of(machine)
        lately = pool.signatures.get((self._code.project.root, call.node.name))
        signature = self._signatures.get(call.node.id, lately)
        process = self._reuse(self._seat(call), machine, signature) if shared else None
        key = self._key(signature or "")
        for _ in range(MOST_ATTEMPTS):
            if process is None:
                self._run.afterwards.append(partial(pool.replenish, key))
                project, grace = self._code.layout(machine).project, self._run.engine.settings.grace
                process = Process(self._leased(pool.take(key)), machine, project, grace)
            reply = self._call_preloading(process, pool, call, frame)
            if reply["op"] != "again":
                return process, reply
            process.end()
            if reply["stale"]:
                pool.refresh()
            process, key = None, BARE
        raise NodeFailed("The installed libraries keep changing. Retry once they are in place.")

    def _call_preloading(self, process: Process, pool: Pool, call: NodeCall, frame: Json) -> Json:
        """The template imports alongside a first run, so that the second need not wait for it."""
        names: list[str] = []

        def preload(name: str) -> None:
            names.append(name)
            # `random` first, so that the generators which the library makes are noticed.
            imports = {"random": 0, name: 0}
            pool.learn(self._key(""), frame["cwd"], {"writes": [], "imports": imports})

        try:
            return process.call(call, frame, preload)
        except BaseException:
            if names:  # one of them may hang or crash as it is imported
                pool.unlearn(self._key(""))
            raise

    def _leased(self, handle: RunnerHandle) -> RunnerHandle:
        """If this executor freezes, others abandon its runs, and their nodes must end as well."""
        if self._run.engine.settings.broker and isinstance(handle, runner.Runner):
            with self._lock:
                self._leases[handle] = None
            self._renew()
        return handle

    def _renew(self) -> None:
        settings = self._run.engine.settings
        with self._lock:
            for handle in list(self._leases):
                handle.lease(settings.lease + settings.grace)

    def _key(self, signature: str) -> Key:
        return self._code.project.root, self._run.flow.name, signature

    def _reuse(self, seat: int, machine: Machine | None, signature: str | None) -> Process | None:
        with self._lock:
            for process in reversed(self._idle):
                suits = process.machine is machine and signature in (None, process.signature)
                if suits and self._idle[process] == seat:
                    del self._idle[process]
                    return process
        return None

    def _learn(self, call: NodeCall, process: Process, report: Json | None) -> None:
        if report:
            pool, process.signature = self._pools.of(process.machine), report["signature"]
            pool.signatures[self._code.project.root, call.node.name] = process.signature
            self._signatures[call.node.id] = process.signature
            if report["imports"]:
                cwd = self._code.layout(process.machine).place["folder"]
                pool.learn(self._key(process.signature), cwd, report)

    def close(self) -> None:
        while self._idle:
            process, _ = self._idle.popitem()
            if process.tidy:  # its exit would take the core from the recording of the result
                self._run.afterwards.append(process.end)
            else:
                process.end()
        for machine, scratch in self._scratches.items():
            machine.remove(scratch)


def _changed_settings(call: NodeCall) -> Json:
    """Settings left at the function's default are not passed: the code may have a newer one."""
    settings = call.settings().items()
    return {name: value for name, value in settings if not call.node.is_default(name, value)}
