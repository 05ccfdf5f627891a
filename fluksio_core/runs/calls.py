"""A run under way and one node's call in it: what node kinds and hooks are handed."""

from __future__ import annotations

import logging
import math
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marshmallow import ValidationError

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed
from fluksio_core.flows.model import Flow, Node, Port, replace_secrets
from fluksio_core.flows.schema import explain
from fluksio_core.flows.values import references_in
from fluksio_core.runs.emissions import Emissions
from fluksio_core.runs.logs import Log, Masker, bounded
from fluksio_core.runs.recorder import Recorder
from fluksio_core.store.database import Row

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.executor.slots import Slot
    from fluksio_core.interfaces import NodeSession

log = logging.getLogger(__name__)
MAX_KEPT_OUTPUTS = 256_000
NO_SECRETS = Masker([])


class ActiveRun:
    flow: Flow
    params: Json
    lasting = False
    """True for a live flow: it has no row, and its nodes are called again and again."""

    def __init__(self, engine: Engine, row: Row, slot: Slot, stop: threading.Event) -> None:
        self.engine, self.slot, self.stop = engine, slot, stop
        self.id: str = row["id"]
        self.flow_name: str = row["flow"]
        self.group: str | None = row["group_id"]
        self.parent: str | None = row["parent_id"]
        self.cause: str = row["cause"]
        self.seed: int | None = row["seed"]
        self.started_at: float = row["started_at"]
        self.no_cache = bool(row["no_cache"])
        self.recorder = Recorder(engine.database, self.id)
        self.sessions: dict[str, NodeSession] = {}
        self.secrets: dict[str, str] = {}
        self.masker = NO_SECRETS
        self.on_lease: list[Callable[[], None]] = []
        """Called each time that the run is confirmed to be ours still."""
        self.afterwards: list[Callable[[], None]] = []
        """Work for when the result is out, such as getting ready for the next run."""

    @cached_property
    def scratch(self) -> Path:
        """A folder that is removed when the run ends. Whoever needs it first creates it."""
        return self.engine.scratch / self.id

    def settings_of(self, node: Node) -> Json:
        """With secrets filled in, and as its kind's schema loads them: typed, and with defaults."""
        filled: Json = node.settings
        if self.secrets:
            filled = replace_secrets(filled, self.secrets.__getitem__)
        schema = getattr(self.engine.kinds[node.type], "settings", None)
        try:
            return filled if schema is None else dict(schema.load(filled))
        except ValidationError as error:  # a secret's value is not checked before
            raise NodeFailed(explain(error.messages)) from None

    def log_fault(self, what: str) -> None:
        """Log the exception that is being handled. A plugin's may quote a secret."""
        log.error("%s\n%s", what, self.masker.mask(traceback.format_exc().rstrip()))

    def announce(self, kind: str, **details: Any) -> None:
        self.engine.announce(kind, flow=self.flow_name, run=self.id, **details)


class NodeCall:
    def __init__(self, run: ActiveRun, node: Node, inputs: Json, position: int) -> None:
        self.run, self.node = run, node
        self.inputs = inputs
        """By port."""
        self.outputs: Json = {}
        """By port, once the node has finished."""
        self.status = "running"
        self.error = self.summary = self.worker = self.cache_key = self.cached_from = ""
        self.reusable = True
        """False if executing afresh might give something else. It is then never restored."""
        self.preferred_run = ""
        """The run whose execution is to be restored, if several would do."""
        self.notes: Json = {}
        """What plugins add to the node's record."""
        self.handed: Json = {}
        """What plugins hand to a runner's extensions, by name: JSON, set before it starts."""
        self.reports: Json = {}
        """What a runner's extensions reported, by their names."""
        self.artifacts: list[Json] = []
        self.saved: list[Json] = []
        """References to what the node saved, whether or not it returned them."""
        self.emissions = Emissions(self)
        self.started_at: float | None = None
        self.duration_ms = 0.0
        self.position = position
        self._log: Log | None = None

    @property
    def stopped(self) -> bool:
        return self.run.stop.is_set()

    @property
    def seed(self) -> int | None:
        """The run's seed, if it concerns this node."""
        if "seed" in self.run.flow.inputs and all(p.name != "seed" for p in self.node.requires):
            return None
        return self.run.seed

    def settings(self) -> Json:
        return self.run.settings_of(self.node)

    def own_digests(self) -> set[str]:
        """The artifacts that another machine may reach for this call."""
        given = references_in([self.inputs, self.node.settings, self.saved], "")
        return {reference["digest"] for _, reference in given}

    def refuse_foreign(self, outputs: Json) -> None:
        """Or a worker could name any artifact, and be handed it in the next call."""
        for port, value in outputs.items():
            named = {reference["digest"] for _, reference in references_in(value, port)}
            if named and not named <= self.own_digests():
                raise NodeFailed(
                    f"Port '{port}' names an artifact that the node was neither given nor saved."
                )

    def log(self, output: bytes, *, last: bool = False) -> None:
        self._log = self._log or Log(self.run.masker)
        if text := self._log.write(output, last=last):
            self.run.recorder.note(self)
            self.run.announce("node_log", node=self.node.name, text=text)

    @contextmanager
    def waiting(self, reason: str, *, keep_slot: bool = False) -> Iterator[None]:
        """Say what the run waits for, and let another have its place on this machine."""
        self.run.engine.hook.node_waiting(call=self)
        self.run.recorder.update(status_reason=reason)
        try:
            with nullcontext() if keep_slot else self.run.slot.away():
                yield
        finally:
            self.run.recorder.update(status_reason="")

    def announce(self, port: Port, step: int | None, times: list[float], values: list[Any]) -> None:
        """Tell listeners of a port's values. Nodes may hand each other a secret, but not them."""
        run = self.run
        may_tell = run.secrets and port.dtype not in ("float", "int")
        shown = run.masker.mask_value(values) if may_tell else values
        batch = {"step": step, "times": times, "values": shown}
        run.announce("values", node=self.node.name, name=f"{run.flow.name}.{port.name}", **batch)

    def start(self) -> None:
        self.started_at = time.time()
        self.run.recorder.note(self)
        self.run.announce("node_started", node=self.node.name)

    def settle(self) -> None:
        """Let out what was held back."""
        self.emissions.release(math.inf)
        if self._log:
            self.log(b"", last=True)

    def fail(self, summary: str, details: str) -> None:
        self.status = "error"
        self.summary, self.error = (bounded(self.run.masker.mask(t)) for t in (summary, details))

    def row(self) -> Row:
        outputs = encoding.dump(self.outputs)
        return {
            "run_id": self.run.id,
            "node": self.node.name,
            "position": self.position,
            "status": self.status,
            "started_at": self.started_at,
            "duration_ms": self.duration_ms,
            "worker": self.worker,
            "cache_key": self.cache_key,
            "cached_from": self.cached_from,
            "notes": encoding.dump(self.notes) if self.notes else "{}",
            "artifacts": encoding.dump(self.artifacts) if self.artifacts else "[]",
            "outputs": outputs if len(outputs) <= MAX_KEPT_OUTPUTS else None,
            "error": encoding.storable(self.error),
            "logs": encoding.storable(self._log.text()) if self._log else "",
        }
