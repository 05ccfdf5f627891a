"""What callers ask of live flows, in whichever process those are active."""

import time
from collections.abc import Callable
from typing import Any

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Conflict, Invalid, NotFound, listing
from fluksio_core.flows.model import Node, Port
from fluksio_core.runs.params import read_value
from fluksio_live.hosting import Hosting
from fluksio_live.journal import Journal, Readings
from fluksio_live.post import TOPIC, Post
from fluksio_live.register import Register, Standing
from fluksio_live.states import NodeState

# With no executor about, a publish must not hang. What is posted meanwhile waits for one.
PATIENCE = 3.0
NO_EXECUTOR = "The flow waits for an executor: `fluksio serve` or `fluksio executor`."
STOPPED = "The flow is stopped."


def _shown(readings: Readings) -> Json:
    return {name: {"value": r.value, "ts": r.ts or None} for name, r in sorted(readings.items())}


class Live:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.register = Register(engine)
        self._post = Post(engine, Journal(engine.database), self.register)
        self.hosting = Hosting(self._post, self.register)

    def follow_catalog(self, name: str) -> None:
        if standing := self.register.find(name):
            self.register.restart(standing)
        if standing or self.register.is_hosted(name):
            self._settle(name)
        if not standing:
            try:
                self._engine.catalog.get(name)
                self.register.retire(name)
            except NotFound:
                self._post.journal.forget(name)
                self.register.forget(name)

    def switch(self, name: str, enabled: bool) -> None:
        if (standing := self.register.get(name)).enabled != enabled:
            self.register.restart(standing, enabled=enabled)
            self._settle(name)

    def _settle(self, name: str) -> None:
        """Wait until the flow is as it was asked to be, so that the next request finds it so."""
        self.hosting.announce_change(name)
        deadline = time.monotonic() + PATIENCE * self.hosting.possible
        while time.monotonic() < deadline and not self._engine.closed:
            standing = self.register.find(name)
            if standing and standing.enabled:
                settled = standing.active
            else:
                settled = not self.register.is_hosted(name)
            if settled:
                return
            time.sleep(0.005)

    def _standing(self, name: str) -> Standing:
        """The host knows without asking, since whoever changes a flow waits for it."""
        inbox = self._post.inboxes.get(name)
        hosted = inbox and inbox.activation.listening and inbox.activation.confirmed
        return hosted or self.register.get(name)

    def running(self, name: str) -> Standing:
        standing = self._standing(name)
        if not standing.enabled:
            raise Conflict(f"Flow '{name}' is stopped. Start it: POST /flows/{name}/start")
        return standing

    def _port(self, message: str, find: Callable[[str], Standing]) -> Port:
        flow, dot, _ = message.partition(".")
        if not dot:
            raise NotFound(f"'{message}' is not a message's full name. Give <flow>.<message>.")
        own = find(flow).wiring.own
        if message not in own:
            raise NotFound(f"There is no message '{message}'. Its flow has: {listing(own)}.")
        return own[message]

    def post(self, message: str, value: Any) -> Any:
        value = read_value(
            self._engine, f"Message '{message}'", self._port(message, self.running), value
        )
        self._post.post({message: value})
        return value

    def post_through(self, standing: Standing, node: Node, values: Json) -> None:
        """Values by port, as a webhook's node gives them."""
        messages = {
            standing.wiring.full(port): read_value(
                self._engine, f"'{port.port}'", port, values[port.port]
            )
            for port in node.provides
            if port.port in values
        }
        for name, port in self._post.theirs(standing.wiring).items():
            if name in messages:
                self.running(name.partition(".")[0])
                read_value(self._engine, f"Message '{name}'", port, messages[name])
        self._post.post(messages, node.name)

    def trigger(self, flow: str, node_id: str, given: Json) -> None:
        standing = self.running(flow)
        wiring, nodes = standing.wiring, {node.id: node for node in standing.wiring.flow.nodes}
        if node_id not in nodes:
            raise NotFound(f"The published flow has no node '{node_id}'. It has: {listing(nodes)}.")
        for issue in self._engine.checker.issues(wiring.flow):
            if issue.node == node_id:
                raise Conflict(issue.message)
        ports = {port.port: port for port in nodes[node_id].requires}
        for name in given.keys() - ports.keys():
            raise Invalid(f"Node '{node_id}' has no input '{name}'. It has: {listing(ports)}.")
        values = {
            wiring.full(ports[k]): read_value(self._engine, f"'{k}'", ports[k], v)
            for k, v in given.items()
        }
        state = self.state(flow)
        for name in {wiring.full(p) for p in ports.values()} - {*values, *state["values"]}:
            raise Conflict(f"Node '{node_id}' needs '{name}', which has no value yet. Post one.")
        if not state["active"]:
            raise Conflict(state["reason"])
        self._engine.transport.publish(TOPIC, {"trigger": nodes[node_id].name, "values": values})

    def history(self, message: str) -> list[Json]:
        self._port(message, self.register.get)
        return [{"ts": r.ts, "value": r.value} for r in self._post.journal.history(message)]

    def messages(self) -> list[Json]:
        found = []
        for standing in self.register.all():
            wiring = standing.wiring
            values = _shown(self._post.last_values(wiring))
            for name, port in wiring.own.items():
                entry = {"name": name, "flow": wiring.flow.name, "dtype": port.dtype}
                found.append(entry | values.get(name, {"value": None, "ts": None}))
        return sorted(found, key=lambda entry: entry["name"])

    def snapshot(self, flow: str) -> Json:
        standings = filter(None, [self.register.find(flow)]) if flow else self.register.all()
        values: Json = {}
        for standing in standings:
            values |= _shown(self._post.last_values(standing.wiring))
        return values

    def state(self, name: str) -> Json:
        try:
            standing = self._standing(name)
        except NotFound as error:
            self._engine.catalog.get(name)
            idle = {"enabled": True, "active": False, "reason": str(error)}
            return idle | {"values": {}, "nodes": []}
        inbox = self._post.inboxes.get(name)
        if inbox and inbox.early is None and inbox.activation.listening:
            with self._post.lock:
                values = dict(inbox.activation.latest)
                states = {node: state.shown() for node, state in inbox.activation.states.items()}
        else:
            values = self._post.last_values(standing.wiring)
            states = self._post.journal.nodes(name)
        nodes = [
            {"id": node.name}
            | (states.get(node.name) or NodeState().shown())
            | ({} if standing.active else {"status": "stopped"})
            for node in standing.wiring.flow.nodes
        ]
        reason = "" if standing.active else NO_EXECUTOR if standing.enabled else STOPPED
        standing_now = {"enabled": standing.enabled, "active": standing.active, "reason": reason}
        return standing_now | {"values": _shown(values), "nodes": nodes}
