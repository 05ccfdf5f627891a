"""The last value of each message of a run, as the canvas and dashboards show it."""

import json
import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.model import Node, secret_names
from fluksio_core.flows.values import is_reference
from fluksio_core.store.database import Row
from fluksio_core.store.tables import run_nodes

LONGEST_UNASKED = 4_000
OUTPUTS = select(run_nodes.c.outputs).where(
    run_nodes.c.run_id == bindparam("run"),
    run_nodes.c.node == bindparam("node"),
    run_nodes.c.status.in_(["ok", "cached"]),
)
ABSENT, WITHHELD = object(), object()


class RunValues:
    """Each value comes as `{"value": ...}`, or as `{}` if it is there but is not shown."""

    def __init__(self, engine: Engine, run: Row) -> None:
        self._database, self._run_id = engine.database, run["id"]
        self._flow = engine.catalog.by_digest(run["flow_digest"])
        params = json.loads(run["params"])
        self._open: Json = params | json.loads(run["result"])
        self._has_secrets = bool(self._flow.secrets or secret_names(params))
        self._last_points = {
            summary["name"]: math.nan if summary["last"] is None else summary["last"]
            for summary in engine.metrics.summaries(run)
        }
        self._node: Node | None = None
        self._outputs: Json = {}
        """Those of the node that was last read, and no more, since they may be large."""

    def every(self) -> dict[str, Json]:
        messages = [*self._flow.inputs, *self._flow.providers]
        return {
            name if "." in name else f"{self._flow.name}.{name}": _shown(value, LONGEST_UNASKED)
            for name in messages
            if (value := self._find(name, name)) is not ABSENT
        }

    def named(self, names: Sequence[str]) -> dict[str, Json]:
        """Each is `flow.message`, perhaps with a path into a record after it."""
        found = {}
        for name in names:
            flow, _, path = name.partition(".")
            if flow == self._flow.name:
                found[name] = self._find(path.partition(".")[0], path)
        return {name: _shown(value) for name, value in found.items() if value is not ABSENT}

    def _find(self, message: str, path: str) -> Any:
        if message in self._open:
            value = _at(self._open, path)
        else:
            value = _at(self._outputs_beside(message), path)
            # Nodes may hand a secret to each other. A run lists its artifacts in any case.
            harmless = value is ABSENT or isinstance(value, (int, float)) or is_reference(value)
            if self._has_secrets and not harmless:
                return WITHHELD
        return self._emitted(f"{self._flow.name}.{path}") if value is ABSENT else value

    def _outputs_beside(self, message: str) -> Json:
        """What the node that provides a message has given, if it is done."""
        node = self._flow.providers.get(message)
        if node and node is not self._node:
            row = self._database.one(OUTPUTS, run=self._run_id, node=node.name)
            text = row["outputs"] if row else "{}"  # None if they were too large to keep
            by_port = json.loads(text) if text else {p.port: WITHHELD for p in node.provides}
            self._node = node
            self._outputs = {p.name: by_port[p.port] for p in node.provides if p.port in by_port}
        return self._outputs

    def _emitted(self, name: str) -> Any:
        """A series' last point, or those of a record's numbers."""
        points, prefix = self._last_points, f"{name}."
        if name in points:
            return points[name]
        inside = {
            k.removeprefix(prefix): last for k, last in points.items() if k.startswith(prefix)
        }
        return inside or ABSENT


def _at(value: Any, path: str) -> Any:
    """A key may hold dots itself."""
    if not isinstance(value, dict):
        return WITHHELD if value is WITHHELD else ABSENT
    if path in value:
        return value[path]
    key, _, rest = path.partition(".")
    return _at(value.get(key), rest) if rest else ABSENT


def _shown(value: Any, longest: int | None = None) -> Json:
    left_out = value is WITHHELD or (longest and len(encoding.dump(value)) > longest)
    return {} if left_out else {"value": value}
