"""Decides when a run that needs a device may start, and where each of its calls goes."""

import socket
import threading
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import Literal, NamedTuple, TypeVar

from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid, NodeFailed
from fluksio_core.flows.model import Flow, Node
from fluksio_core.interfaces import HERE, Machine, Placement
from fluksio_core.runs.calls import NodeCall
from fluksio_core.runtime import runner
from fluksio_devices.hosts import Host
from fluksio_devices.roster import Roster

Found = TypeVar("Found")
# How soon a waiting call notices a cancel, or a slot that another executor gave back.
TICK = 0.05
MOST_ASIDE = 32  # each holds a thread


class Claim(NamedTuple):
    node: Node
    stage: Literal["preparing", "arriving", "aside", "waiting"]
    """No slot is kept empty while other nodes come first, or it waits for something else."""


def _need(node: Node) -> tuple[str | None, int | None]:
    return node.device, node.gpus


def _waiting_for(node: Node) -> str:
    gpus = f"{node.gpus} GPU{'s' * (node.gpus != 1)}" if node.gpus else ""
    if node.device:
        wanted = f"a free worker labelled '{node.device}'" + f" with {gpus}" * bool(gpus)
    else:
        wanted = f"{gpus}, here or on a worker,"
    return f"Waiting for {wanted} to run {node.id}."


class Router:
    def __init__(self, engine: Engine, roster: Roster) -> None:
        self._engine, self._roster = engine, roster
        self._changed = threading.Condition()
        self._hosts: dict[str, Host] = {}
        self._expected: dict[str, Claim] = {}
        """By run that was let through, the slot that it has yet to take."""
        roster.on_change = self._change
        if engine.settings.gpus is not None:
            self._local.load()  # a count that cannot be is refused now

    @cached_property
    def _local(self) -> Host:
        try:
            gpus = runner.visible_gpus(self._engine.settings.gpus)
        except ValueError as error:
            raise Invalid(str(error)) from None
        return Host(socket.gethostname(), max(1, len(gpus)), gpus, self._engine.database.locks)

    def _change(self) -> None:
        with self._changed:
            self._changed.notify_all()
        self._engine.executor.reconsider()

    def _candidates(self, node: Node) -> list[Host] | None:
        """The hosts that could run a node; None if it runs here as any other node does."""
        locks, known = self._engine.database.locks, self._hosts
        self._hosts = {
            w.id: known.get(w.id) or Host(w.id, w.state["max_parallel"], w.state["gpus"], locks, w)
            for w in self._roster.workers()
        }
        workers = [
            host
            for host in self._hosts.values()
            if host.worker and not host.worker.state["draining"] and host.capacity(node, free=False)
            if not node.device or node.device in host.worker.state["labels"]
        ]
        if node.device and (workers or node.document["device_policy"] == "require"):
            return workers
        if node.gpus and self._local.capacity(node, free=False):
            return [self._local]
        return None if node.device else workers

    def hold(self, flow: Flow, run_id: str | None) -> str | None:
        """Let through only as many runs as there are slots, so that the rest stay queued."""
        first = None
        with self._changed:
            for node in flow.routed:
                hosts = self._candidates(node)
                if hosts == []:
                    return _waiting_for(node)
                if hosts and first is None:
                    first = Claim(node, "preparing" if flow.upstream[node] else "arriving")
                    if not self._has_room(first, hosts):
                        return _waiting_for(node)
            if first and run_id:
                self._expected[run_id] = first
        return None

    def _has_room(self, claim: Claim, hosts: list[Host]) -> bool:
        node = claim.node
        room = sum(max(0, host.capacity(node, free=True) - host.others()) for host in hosts)
        if claim.stage == "preparing":  # such runs start early, or the device would idle
            room += sum(host.capacity(node, free=False) for host in hosts)
        rivals = [other for other in self._expected.values() if _need(other.node) == _need(node)]
        alike = Counter(other.stage for other in rivals if other.node.name == node.name)
        ready = sum(other.stage in ("arriving", "waiting") for other in rivals)
        return room > ready + alike["preparing"] and alike["aside"] < MOST_ASIDE

    def stand_aside(self, run_id: str) -> None:
        """A run waits for something other than a slot, such as the same work in another run."""
        with self._changed:
            claim = self._expected.get(run_id)
            if claim is None or claim.stage == "waiting":
                return
            self._expected[run_id] = Claim(claim.node, "aside")
        self._change()

    def forget(self, run_id: str) -> None:
        with self._changed:
            expected = self._expected.pop(run_id, None)
        if expected:
            self._change()

    def locate(self, call: NodeCall) -> list[Machine] | None:
        def attached() -> list[Host] | None:
            hosts = self._candidates(call.node)
            return [self._local] if hosts is None else hosts

        return [host.worker for host in self._await(call, attached) if host.worker] or None

    def route(self, call: NodeCall) -> Placement:
        return self._await(call, partial(self._place, call))

    def _await(self, call: NodeCall, attempt: Callable[[], Found | None]) -> Found:
        with self._changed:
            if found := attempt():
                return found
            self._expected[call.run.id] = Claim(call.node, "waiting")
        with call.waiting(_waiting_for(call.node)), self._changed:
            while not (found := attempt()):
                if call.stopped:
                    raise NodeFailed("The run was stopped.")
                self._changed.wait(TICK)
            return found

    def _place(self, call: NodeCall) -> Placement | None:
        hosts = self._candidates(call.node)
        if hosts is None:
            return HERE
        for host in sorted(hosts, key=Host.load):
            if taken := host.take(call.node):
                self._expected.pop(call.run.id, None)
                # A call that is given none must not stray onto the cards of others.
                cards = {"CUDA_VISIBLE_DEVICES": ",".join(taken[1])} if host.gpus else {}
                return Placement(
                    worker=host.worker.name if host.worker else HERE.worker,
                    machine=host.worker,
                    uses_engine_cpus=False,
                    environment=cards,
                    release=partial(self._release, host, *taken),
                )
        return None

    def _release(self, host: Host, call: list[str], cards: list[str]) -> None:
        with self._changed:
            host.give_back(call, cards)
        self._change()
