"""The last value of each message of a run, for showing on its flow's graph."""

import json
import math
from typing import Any

from sqlalchemy import bindparam, case, func, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.store.database import Row
from fluksio_core.store.tables import run_nodes

MAX_VALUE = 4_000
MAX_OUTPUTS = 100_000
_SHORT = case((func.length(run_nodes.c.outputs) <= MAX_OUTPUTS, run_nodes.c.outputs))
OUTPUTS = select(run_nodes.c.node, _SHORT.label("outputs"))
OUTPUTS = OUTPUTS.where(run_nodes.c.run_id == bindparam("run"))
WITHHELD = object()


def last_values(engine: Engine, run: Row) -> dict[str, Json]:
    """`{"value": ...}` by message, or `{}` for a value that is there but is not shown."""
    flow = engine.catalog.by_digest(run["flow_digest"])
    summaries = engine.metrics.summaries(run)
    last = {s["name"]: math.nan if s["last"] is None else s["last"] for s in summaries}
    values: Json = json.loads(run["params"])
    recorded = {row["node"]: row["outputs"] for row in engine.database.all(OUTPUTS, run=run["id"])}
    for node in flow.nodes:
        text = recorded.get(node.name, "{}")
        outputs = json.loads(text) if text else dict.fromkeys(p.port for p in node.provides)
        for port in node.provides:
            if port.port in outputs:
                value = outputs[port.port]
                # Nodes may hand a secret to each other, which only a result gives away.
                private = flow.secrets and not isinstance(value, (int, float))
                values[port.name] = WITHHELD if private or not text else value
            elif (series := f"{flow.name}.{port.name}") in last:
                values[port.name] = last[series]
    values |= json.loads(run["result"])
    return {name if "." in name else f"{flow.name}.{name}": _shown(v) for name, v in values.items()}


def _shown(value: Any) -> Json:
    return {} if value is WITHHELD or len(encoding.dump(value)) > MAX_VALUE else {"value": value}
