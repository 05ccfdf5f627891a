"""Drives a claimed run to its end: freeze, plan, call each node when it is ready, record."""

import json
import os
import shutil
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from queue import SimpleQueue

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import FluksioError, Unavailable
from fluksio_core.flows.model import Node
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_core.runs.logs import Masker
from fluksio_core.runs.nodes import call_node
from fluksio_core.runs.params import accept_others, resolve_params
from fluksio_core.store.database import Row

FINISH_ATTEMPTS = 60
COURTESY = 0.003


def drive(run: ActiveRun, row: Row) -> None:
    run.announce("run_started", status="running", group=run.group)
    schedule, reason = None, ""
    try:
        with ExitStack() as cleanup:
            cleanup.callback(_remove_scratch, run)
            _prepare(run, row, cleanup)
            schedule = Schedule(run)
            schedule.complete()
            reason = schedule.failure()
    except FluksioError as error:
        reason = str(error)
    except Exception as error:
        run.log_fault(f"Run {run.id} met a fault in the engine")
        reason = f"The engine failed: {error!r}"
    status = "error" if reason else "ok"
    if run.stop.is_set() and (reason or not schedule or schedule.cut_short):
        # If it was a cancel that stopped the run, the row knows and says so instead.
        status, reason = "abandoned", "The engine was stopped during the run. Retry it."
    with ExitStack() as afterwards:
        for work in run.afterwards:
            afterwards.callback(work)
        _finish(run, status, run.masker.mask(reason), schedule.result() if schedule else {})
        if not run.group:  # whoever waits for it gets the cores before a process ends or starts
            run.slot.release()
            time.sleep(COURTESY)


def _prepare(run: ActiveRun, row: Row, cleanup: ExitStack) -> None:
    engine = run.engine
    run.flow, run.params = engine.catalog.by_digest(row["flow_digest"]), json.loads(row["params"])
    if row["draft"] and not run.flow.held:
        submitted, run.flow = run.flow, engine.catalog.runnable(run.flow.name, draft=True)
        for name in submitted.inputs.keys() - run.flow.inputs.keys():
            if run.params[name] == submitted.inputs[name].initial:  # nobody asked for it
                del run.params[name]
    if run.flow.digest != row["flow_digest"]:
        run.params, run.seed = resolve_params(engine, run.flow, run.params, run.seed)
        run.recorder.update(
            flow_digest=run.flow.digest,
            flow_version=run.flow.version,
            params=encoding.dump(run.params),
            params_digest=encoding.digest(run.params),
            seed=run.seed,
        )
    accept_others(engine, run.flow, run.params)  # this process may have other plugins
    engine.hook.run_starting(run=run)
    engine.checker.require_runnable(run.flow.base)
    run.secrets = {name: engine.secrets.get(name) for name in run.flow.secrets}
    if run.secrets:
        run.masker = Masker(run.secrets.values())
    for kind in run.flow.kinds:
        run.sessions[kind] = engine.kinds[kind].open(run)
        cleanup.callback(run.sessions[kind].close)
    digests = [session.code_digest for session in run.sessions.values() if session.code_digest]
    run.recorder.update(code_digest=encoding.digest(digests) if digests[1:] else "".join(digests))


def _remove_scratch(run: ActiveRun) -> None:
    if os.path.exists(run.scratch):
        shutil.rmtree(run.scratch, ignore_errors=True)


def _finish(run: ActiveRun, status: str, reason: str, result: Json) -> None:
    # Hours of training are not given up because the database was away for a moment.
    for attempt in count(1):
        try:
            final = run.recorder.finish(status, reason, result)
            break
        except Unavailable:
            if attempt == FINISH_ATTEMPTS:
                raise
            time.sleep(1)
    if final:
        run.announce("run_finished", status=final, group=run.group)


class Schedule:
    """Calls each node once its providers have finished; independent ones at the same time."""

    def __init__(self, run: ActiveRun) -> None:
        self._run, self._flow = run, run.flow
        self._messages = dict(run.params)
        self._awaited = {node: len(providers) for node, providers in run.flow.upstream.items()}
        self._ready = deque(node for node, awaited in self._awaited.items() if not awaited)
        self._calls: dict[Node, NodeCall] = {}

    def complete(self) -> None:
        limit = self._run.engine.settings.max_nodes
        finished: SimpleQueue[Future[NodeCall]] = SimpleQueue()
        running = 0
        with ExitStack() as cleanup:
            threads = None
            while running or (self._ready and not self._run.stop.is_set()):
                if len(self._ready) == 1 and not running:
                    self._settle(self._work(self._next_call()))  # a chain needs no thread
                    continue
                threads = threads or cleanup.enter_context(ThreadPoolExecutor(limit, "node"))
                while self._ready and running < limit and not self._run.stop.is_set():
                    threads.submit(self._work, self._next_call()).add_done_callback(finished.put)
                    running += 1
                if running:
                    self._settle(finished.get().result())
                    running -= 1
        for node in self._flow.nodes:
            if node not in self._calls:
                call = self._calls[node] = NodeCall(self._run, node, {}, len(self._calls))
                call.status = "skipped"
                self._run.recorder.note(call)

    def _next_call(self) -> NodeCall:
        node = self._ready.popleft()
        inputs = {port.port: self._messages[port.name] for port in node.requires}
        self._calls[node] = NodeCall(self._run, node, inputs, len(self._calls))
        return self._calls[node]

    def _work(self, call: NodeCall) -> NodeCall:
        with self._run.slot.working():
            call_node(call)
        return call

    def _settle(self, call: NodeCall) -> None:
        if call.status not in ("ok", "cached"):
            return
        for port in call.node.provides:
            if port.port in call.outputs:
                self._messages[port.name] = call.outputs[port.port]
        for consumer in self._flow.downstream[call.node]:
            self._awaited[consumer] -= 1
            if not self._awaited[consumer]:
                self._ready.append(consumer)

    @property
    def cut_short(self) -> bool:
        return any(call.status in ("cancelled", "skipped") for call in self._calls.values())

    def failure(self) -> str:
        failed = (call for call in self._calls.values() if call.status == "error")
        return next((f"Node '{c.node.name}' failed: {c.summary[:2000]}" for c in failed), "")

    def result(self) -> Json:
        names = self._flow.result_names
        return {name: self._messages[name] for name in names if name in self._messages}
