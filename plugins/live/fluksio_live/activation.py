"""One published version of a live flow, from its start to its end."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from fluksio_core.encoding import Json
from fluksio_core.errors import FluksioError, NodeFailed
from fluksio_core.flows.model import Node
from fluksio_core.flows.values import mismatch
from fluksio_core.interfaces import HERE
from fluksio_core.runs.calls import NodeCall
from fluksio_core.runs.nodes import check_outputs, perform
from fluksio_live import succession
from fluksio_live.calls import LiveCall, LiveRun, Spoken
from fluksio_live.cascade import Cascade, Turn
from fluksio_live.holds import Gate, Holds
from fluksio_live.journal import Readings
from fluksio_live.states import NodeState
from fluksio_live.timers import Timers

if TYPE_CHECKING:
    from fluksio_live.post import Post
    from fluksio_live.register import Standing

log = logging.getLogger(__name__)
KEPT_SAVES = 1000


class Activation:
    def __init__(self, post: Post, standing: Standing, secrets: Json) -> None:
        self._post, self._lock = post, post.lock
        self.wiring, self.since = standing.wiring, standing.since
        self.latest: Readings = {}
        self.theirs = post.theirs(self.wiring)
        """The ports that other flows have for their messages, as last read."""
        self.flow = flow = self.wiring.flow
        self.run = LiveRun(post.engine, flow, secrets, self._hear)
        self.nodes = {node.name: node for node in flow.nodes}
        self.states = {node.name: NodeState() for node in flow.nodes}
        self._positions = {node: position for position, node in enumerate(flow.nodes)}
        self._timers = Timers()
        self._holds = Holds(
            lambda due, work: self._timers.at(due, partial(self._locked, work)), self._let_pass
        )
        self.cascade = Cascade(self.wiring, self.latest, self._holds, self._warn)
        self._calling = self._ending = self._over = False
        self._under_way = 0
        self.has_successor = False
        """Whether another version of the flow is to go on from where this one ends."""
        self.confirmed: Standing | None = None
        """The flow as the register has it, once that shows it as active."""
        self.leased_until = 0.0
        """On the monotonic clock. After it, another process may have taken the flow over."""

    @property
    def leased(self) -> bool:
        return not self.run.engine.settings.broker or time.monotonic() < self.leased_until

    @property
    def listening(self) -> bool:
        """What comes while it is not is left to the flow's next activation."""
        return not self._ending and self.leased

    @property
    def speaking(self) -> bool:
        """What a source sends is stored by nobody else, so it is taken until the hand-over."""
        return self.listening or (self.has_successor and not self._over and self.leased)

    def _locked(self, change: Callable[[], None]) -> None:
        with self._lock:
            if not self._over:
                change()
                self._start_ready()

    def deliver(self, readings: Readings, depth: int) -> None:
        """Values that come from outside this flow."""
        for name, reading in readings.items():
            if name not in self.latest or self.latest[name].ts < reading.ts:
                self.latest[name] = reading
        self._locked(partial(self.cascade.spread, readings, depth))

    def trigger(self, node: Node, readings: Readings) -> None:
        self._locked(partial(self.cascade.wake, node, readings))

    def take_over(self, earlier: Cascade) -> None:
        self._locked(partial(succession.take_over, self.cascade, earlier))

    def begin(self) -> None:
        """Until now calls have only lined up, since a node may need what `listen` opens."""
        with self._lock:
            self._calling = True
            self._start_ready()

    def speak(self, call: NodeCall, values: Json, depth: int = 0) -> None:
        """Values by port, which a node gives in the middle of a call or outside any."""
        check_outputs(call, values)
        self._refuse_misfits(call.node, values)
        if call.worker not in ("", HERE.worker):
            call.refuse_foreign(values)
        if call.saved:  # a call may go on for months
            del call.saved[:-KEPT_SAVES]
        self._locked(lambda: self.cascade.spread(*self._publish(call.node, values, depth)))

    def _refuse_misfits(self, node: Node, values: Json) -> None:
        if self.theirs and self._misfit(node, values):
            self.theirs = self._post.theirs(self.wiring)  # that flow may just have changed
            if problem := self._misfit(node, values):
                raise NodeFailed(problem)

    def _misfit(self, node: Node, values: Json) -> str | None:
        for port in node.provides:
            their = self.theirs.get(port.name) if port.port in values else None
            if problem := their and mismatch(their.dtype, their.item, values[port.port]):
                return f"Message '{port.name}' {problem}. Its own flow says so."
        return None

    def _publish(self, node: Node, values: Json, depth: int) -> tuple[Readings, int]:
        passing: Json = {}
        for port in node.provides:
            if port.port in values:
                name, value = self.wiring.full(port), values[port.port]
                if port.interval:
                    gate, pacing = Gate(node.id, name, False), (node, port) in self.wiring.pacing
                    hold = self.cascade.holds_back(depth, pacing)
                    if not self._holds.passes(gate, port.interval, value, hold):
                        continue
                    if pacing:
                        depth = 0
                passing[name] = value
        return self._post.computed(self, passing, depth), depth

    def _let_pass(self, gate: Gate, value: Any) -> None:
        if gate.incoming:
            self.cascade.wake(self.flow.by_id[gate.node], {})
        else:
            self.cascade.spread(self._post.computed(self, {gate.message: value}, 0), 0)

    def _start_ready(self) -> None:
        while self.cascade.ready and self._calling:
            work = self._post.threads.submit(self._work, self.cascade.ready.popleft())
            work.add_done_callback(Future.result)  # which logs a fault

    def _work(self, node: Node | None) -> None:
        """Goes on with a node that this one wakes, so that a chain needs no other thread."""
        while node:
            with self._lock:
                if not self._calling:
                    return
                turn = self.cascade.take(node)
                self._under_way += 1
            call = self._call(node, turn)
            with self._lock:
                self._under_way -= 1
                self._finish(call, turn)
                ready = self.cascade.ready
                node = (
                    ready.popleft()
                    if ready and (ready[0] is not node or self._post.has_room())
                    else None
                )
                self._start_ready()

    def _call(self, node: Node, turn: Turn) -> NodeCall:
        call = LiveCall(self.run, node, turn.inputs, self._positions[node])
        call.emissions = Spoken(partial(self.speak, call, depth=turn.wave.depth + 1))
        if self.run.stop.is_set() or not self.leased:
            call.status = "cancelled"
        else:
            perform(call)
            try:
                self._refuse_misfits(node, call.outputs)
            except FluksioError as error:
                call.outputs = {}
                call.fail(str(error), str(error))
        return call

    def _finish(self, call: NodeCall, turn: Turn) -> None:
        node = call.node
        if call.status == "cancelled":
            self.cascade.give_up(node, turn, begun=call.started_at is not None)
            self.states[node.name].running = False
            return
        readings: Readings = {}
        if call.outputs:
            readings, turn.wave.depth = self._publish(node, call.outputs, turn.wave.depth)
        self.cascade.finish(node, turn.wave, readings)
        self.states[node.name].follow(call)
        if call.status == "ok":
            self.run.announce(
                "node_executed", node=node.name, status="ok", duration_ms=call.duration_ms
            )
        else:
            self.run.announce("node_error", node=node.name, status="error", error=call.summary)

    def _hear(self, kind: str, details: Json) -> None:
        if state := self.states.get(name := details.get("node", "")):
            if kind == "node_log":
                state.log(details["text"])
            elif kind == "flow_state":
                state.waiting = details["waiting"]
            state.running |= kind == "node_started"
            self.store(name)

    def store(self, name: str) -> None:
        self._post.journal.note_node(self.flow.name, name, self.states[name].shown)

    def _warn(self, node: Node, notice: str) -> None:
        state, now = self.states[node.name], time.time()
        state.dropped += 1
        news, state.notice, state.noticed_at = notice != state.notice, notice, now
        self.store(node.name)
        if news:
            log.warning("Node %s: %s", node.name, notice)
            self.run.announce("flow_state")

    def report(self, node: Node, problem: str) -> None:
        state, problem = self.states[node.name], self.run.masker.mask(problem)[:2000]
        if problem != state.error:
            state.error, state.traceback = problem, ""
            self.store(node.name)
            if problem:
                self.run.announce("node_error", node=node.name, status="error", error=problem)
            else:
                self.run.announce("flow_state")

    def count(self, node: Node) -> None:
        """A node has spoken unasked."""
        self.states[node.name].count()
        self.run.announce("node_executed", node=node.name, status="ok", duration_ms=0.0)

    def wind_down(self, patience: float) -> None:
        """Let calls finish, and then stop the rest. With a successor, no further one is begun."""
        with self._lock:
            self.confirmed = None
            self._calling = self._ending = not self.has_successor
            self._start_ready()
        _await(lambda: not (self.cascade.busy if self._calling else self._under_way), patience)
        with self._lock:
            self._calling, self._ending = False, True
            self.run.stop.set()
        _await(lambda: not self._under_way, self.run.engine.settings.grace + 5)
        with self._lock:
            self._over = True
        self._timers.close()

    def release_held(self) -> None:
        self._locked(self._holds.release_all)


def _await(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.002)
