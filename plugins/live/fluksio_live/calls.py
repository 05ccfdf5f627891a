"""Lets the code that calls a run's nodes call a live flow's: the same, with nothing recorded."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.executor.slots import Slot, Slots
from fluksio_core.flows.hiding import masker_of, typed_secrets
from fluksio_core.flows.model import Flow
from fluksio_core.runs.calls import ActiveRun, NodeCall
from fluksio_core.runs.emissions import Emissions
from fluksio_core.runs.recorder import Recorder
from fluksio_core.runs.submissions import new_id


class Unrecorded(Recorder):
    def update(self, **columns: Any) -> None:
        pass

    def note(self, call: NodeCall) -> None:
        pass

    def put(self, *arguments: Any, **options: Any) -> None:
        pass


class LiveRun(ActiveRun):
    lasting = True

    def __init__(
        self, engine: Engine, flow: Flow, secrets: Json, hear: Callable[[str, Json], None]
    ) -> None:
        row = dict.fromkeys(("group_id", "parent_id", "seed")) | {"cause": "live", "no_cache": True}
        row |= {"id": f"live-{new_id()}", "flow": flow.name, "started_at": time.time()}
        # The threads that call live nodes are their capacity, so these slots never run out.
        super().__init__(engine, row, Slot(Slots(2**62), held=True), threading.Event())
        if flow.origin:  # the code that was synced, whatever the project's folder holds by now
            flow = Flow(flow.document | {"origin": flow.origin | {"pinned": True}}, flow.digest)
        self.flow, self.params, self._hear = flow, {}, hear
        self.recorder = Unrecorded(engine.database, self.id)
        typed = [s for n in flow.nodes for s in typed_secrets(engine.kinds.get(n.type), n.settings)]
        self.secrets, self.masker = secrets, masker_of(typed, *secrets.values())

    def announce(self, kind: str, **details: Any) -> None:
        self._hear(kind, details)
        self.engine.announce(kind, flow=self.flow_name, run=None, **details)


class LiveCall(NodeCall):
    @contextmanager
    def waiting(self, reason: str, *, keep_slot: bool = False) -> Iterator[None]:
        """There is no run to say it, so the node does."""
        self.run.announce("flow_state", node=self.node.name, waiting=reason)
        try:
            with super().waiting(reason, keep_slot=keep_slot):
                yield
        finally:
            self.run.announce("flow_state", node=self.node.name, waiting="")


class Spoken(Emissions):
    """Passes each yield on whole. The extension `speaking` writes them."""

    def __init__(self, send: Callable[[Json], None]) -> None:
        self._send, self._line = send, bytearray()

    def emit(self, port: str, value: Any) -> None:
        self._send({port: value})

    def feed(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            self._send(json.loads(line))
        self._line += rest

    def release(self, now: float = math.inf) -> None:
        pass

    def last_values(self) -> Json:
        return {}
