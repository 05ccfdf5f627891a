"""Carries messages between those who post them and the flows that are active in any process."""

from __future__ import annotations

import threading
import time
from collections import ChainMap, defaultdict
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid
from fluksio_core.flows.model import Port
from fluksio_core.runs.params import read_value
from fluksio_core.threads import Threads
from fluksio_live.journal import Journal, Reading, Readings
from fluksio_live.register import Register
from fluksio_live.wiring import Wiring, fits

if TYPE_CHECKING:
    from fluksio_live.activation import Activation

TOPIC = "live"
UNDER_WAY = 2.0  # seconds for which a stored message may still be on its way


class Inbox:
    """What an active flow has had of the messages from outside."""

    def __init__(self, activation: Activation, seen: dict[str, float]) -> None:
        self.activation = activation
        self.seen = {name: seen.get(name, activation.since) for name in activation.wiring.ports}
        """It goes on from the last activation, so that publishing loses no message."""
        self.recovered: dict[str, float] = {}
        self.early: list[tuple[Readings, int]] | None = []
        """What arrives before the stored messages have been gone through."""


def ports_of(neighbours: list[Wiring]) -> dict[str, Port]:
    """A message's own flow says what its dtype is."""
    return {name: port for other in neighbours for name, port in other.own.items()}


class Post:
    def __init__(self, engine: Engine, journal: Journal, register: Register) -> None:
        self.engine, self.journal, self._register = engine, journal, register
        # One for all flows, since they wake each other.
        self.lock = threading.RLock()
        self.threads = Threads(engine.settings.max_live, "live")
        self.inboxes: dict[str, Inbox] = {}
        self.initial_artifact = lru_cache(256)(self._look_up)

    def has_room(self) -> bool:
        busy = sum(inbox.activation.cascade.busy for inbox in self.inboxes.values())
        return busy <= self.engine.settings.max_live

    def last_values(self, wiring: Wiring) -> Readings:
        """A stored value that no longer fits its port is passed over."""
        neighbours, stored = self.neighbours(wiring), self.journal.values(wiring.ports)
        ports = wiring.ports | ports_of(neighbours)
        fitting = {name: last for name, last in stored.items() if fits(ports[name], last.value)}
        return self.initial(wiring, neighbours) | fitting

    def neighbours(self, wiring: Wiring) -> list[Wiring]:
        return [other.wiring for other in map(self._register.find, wiring.neighbours) if other]

    def initial(self, wiring: Wiring, neighbours: list[Wiring]) -> Readings:
        """Those of the other flows that it reads, too. They are never stored, and have no time."""
        values = ChainMap(*map(self._own_initial, (wiring, *neighbours)))
        return {name: Reading(value, 0.0) for name, value in values.items() if name in wiring.ports}

    def _own_initial(self, wiring: Wiring) -> Json:
        values = dict(wiring.initial)
        for name in wiring.named_artifacts:
            with suppress(Invalid):  # the nodes that need it say so
                values[name] = self.initial_artifact(wiring, name)
        return values

    def _look_up(self, wiring: Wiring, name: str) -> Any:
        entry = wiring.named_artifacts[name]
        return read_value(self.engine, f"The initial value of '{name}'", entry.spec, entry.initial)

    def theirs(self, wiring: Wiring) -> dict[str, Port]:
        return ports_of(self.neighbours(wiring))

    def follow_neighbours(self, activation: Activation) -> None:
        """Give up the values that another flow has lost, by being deleted or changing a dtype."""
        wiring, latest = activation.wiring, activation.latest
        before = time.time() - (UNDER_WAY if self.engine.settings.broker else 0)
        neighbours, stored = self.neighbours(wiring), self.journal.names(wiring.neighbours)
        initial, theirs = self.initial(wiring, neighbours), ports_of(neighbours)
        activation.theirs = theirs

        def stands(name: str, last: Reading) -> bool:
            kept = last.ts > before or (last.ts and name in stored)
            return bool(kept and (name not in theirs or fits(theirs[name], last.value)))

        with self.lock:
            for name in wiring.ports.keys() - wiring.own.keys():
                if not (name in latest and stands(name, latest[name])):
                    latest.pop(name, None)
                    latest |= {name: initial[name]} if name in initial else {}

    def post(self, values: Json, node: str = "") -> None:
        """Values by message, from outside any flow or through a webhook's node."""
        self.journal.post(values, partial(self._send, depth=0, source="", node=node))

    def computed(self, activation: Activation, values: Json, depth: int) -> Readings:
        readings = self.journal.note(values) if values else {}
        if readings:
            activation.latest |= readings
            self._note_seen(activation.flow.name, readings)
            self._send(readings, depth + 1, activation.flow.name, "")
        return readings

    def _send(self, readings: Readings, depth: int, source: str, node: str) -> None:
        message = {"readings": readings, "depth": depth, "source": source, "node": node}
        self.engine.transport.publish(TOPIC, message)
        for name, (value, ts, _) in readings.items():
            batch = {"name": name, "step": None, "times": [ts], "values": [value]}
            self.engine.announce("values", flow=name.partition(".")[0], run=None, **batch)

    def hear(self, message: Json) -> None:
        with self.lock:
            for flow, inbox in self.inboxes.items():
                activation = inbox.activation
                if flow == message["source"] or not activation.listening:
                    continue
                readings = {
                    name: Reading(*reading)
                    for name, reading in message["readings"].items()
                    if name in inbox.seen
                }
                if message["node"] in activation.states:
                    activation.count(activation.nodes[message["node"]])
                if inbox.early is None:
                    self._deliver(inbox, readings, message["depth"])
                elif readings:
                    inbox.early.append((readings, message["depth"]))

    def _deliver(self, inbox: Inbox, readings: Readings, depth: int) -> None:
        readings = {n: r for n, r in readings.items() if r.ts > inbox.recovered.get(n, 0)}
        if readings:
            self._note_seen(inbox.activation.flow.name, readings)
            inbox.activation.deliver(readings, depth)

    def _note_seen(self, flow: str, readings: Readings) -> None:
        if inbox := self.inboxes.get(flow):
            inbox.seen |= {n: max(r.ts, inbox.seen[n]) for n, r in readings.items()}
            self.journal.note_seen(flow, inbox.seen)

    def open(self, inbox: Inbox) -> None:
        """Deliver what was stored while nobody listened, and then what has arrived since."""
        activation, behind = inbox.activation, self._behind(inbox, whole=True)
        then = self.initial(activation.wiring, self.neighbours(activation.wiring)) | {
            name: reading
            for name, history in behind.items()
            for reading in history
            if reading.ts <= inbox.seen[name] and activation.wiring.fits(name, reading.value)
        }
        with self.lock:
            # Or a call would get its other inputs from messages that came after it.
            for name in behind if activation.listening else ():
                activation.latest.pop(name, None)
                activation.latest |= {name: then[name]} if name in then else {}
            self._recover(inbox, behind, before=float("inf"))
            for readings, depth in inbox.early or ():
                self._deliver(inbox, readings, depth)
            inbox.early = None
        self.journal.note_seen(activation.flow.name, inbox.seen)

    def catch_up(self, inbox: Inbox) -> None:
        """Deliver what was stored, and lost by the transport."""
        before = time.time() - UNDER_WAY
        behind = self._behind(inbox, whole=False)
        with self.lock:
            self._recover(inbox, behind, before)

    def _behind(self, inbox: Inbox, *, whole: bool) -> dict[str, list[Reading]]:
        """The history of each message whose last value the flow has not had."""
        return {
            name: [*self.journal.history(name, 0 if whole else inbox.seen[name]), last]
            for name, last in self.journal.values(inbox.seen).items()
            if last.ts > inbox.seen[name]
        }

    def _recover(self, inbox: Inbox, behind: dict[str, list[Reading]], before: float) -> None:
        missed: dict[float, Readings] = defaultdict(dict)
        for name, history in behind.items():
            for reading in history:
                if inbox.seen[name] < reading.ts < before:
                    missed[reading.ts][name] = reading
        for ts in sorted(missed) if inbox.activation.listening else ():
            readings = {n: r for n, r in missed[ts].items() if ts > inbox.seen[n]}
            self._deliver(inbox, readings, 0)
            inbox.recovered |= dict.fromkeys(readings, ts)
