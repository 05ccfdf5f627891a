"""What a dashboard reads of runs, besides their curves."""

import json
import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, select

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.runs.history import FILTERS, present
from fluksio_core.store.database import Row
from fluksio_core.store.tables import run_nodes, runs

STARTED = select(*(column for column in runs.columns if column.name != "result"))
STARTED = STARTED.where(runs.c.started_at.is_not(None))
STARTED = STARTED.order_by(runs.c.seq.desc()).limit(bindparam("limit"))
STARTED_OF = {name: STARTED.where(FILTERS[name]) for name in ("flow", "group")}
OUTPUTS = select(run_nodes.c.outputs).where(
    run_nodes.c.run_id == bindparam("run"),
    run_nodes.c.node == bindparam("node"),
    run_nodes.c.status.in_(["ok", "cached"]),
)


def started_runs(engine: Engine, limit: int, flow: str = "", group: str = "") -> list[Json]:
    """The newest runs that have begun: a queued sweep must not blank a dashboard."""
    chosen = {"group": engine.history.complete_group(group)} if group else {"flow": flow}
    rows = engine.database.all(STARTED_OF[next(iter(chosen))], limit=limit, **chosen)
    return list(map(present, rows))


def values_of(engine: Engine, run: Row, names: Sequence[str]) -> Json:
    """The latest value of each `flow.message[.path]` that a run has one for."""
    known: Json = json.loads(run["params"]) | json.loads(run["result"])
    last = {
        summary["name"]: math.nan if summary["last"] is None else summary["last"]
        for summary in engine.metrics.summaries(run)
    }
    values = {}
    for name in names:
        flow, _, path = name.partition(".")
        if flow != run["flow"]:
            continue
        if (message := path.partition(".")[0]) not in known:
            known |= _outputs_beside(engine, run, message)
        found = _at(known, path) or _emitted(last, name)
        if found:
            values[name] = found[0]
    return values


def _outputs_beside(engine: Engine, run: Row, message: str) -> Json:
    """What the node that provides a message has given, if it is done."""
    node = engine.catalog.by_digest(run["flow_digest"]).providers.get(message)
    row = node and engine.database.one(OUTPUTS, run=run["id"], node=node.name)
    if not node or not row:
        return {}
    outputs = json.loads(row["outputs"] or "{}")
    return {port.name: outputs[port.port] for port in node.provides if port.port in outputs}


def _at(value: Any, path: str) -> list[Any]:
    """The value at a path, or nothing: None is a value too. A key may hold dots itself."""
    if not isinstance(value, dict):
        return []
    if path in value:
        return [value[path]]
    key, _, rest = path.partition(".")
    return _at(value.get(key), rest) if rest else []


def _emitted(last: dict[str, float], name: str) -> list[Any]:
    """A series' last point, or those of a record's numbers."""
    if name in last:
        return [last[name]]
    inside = {k.removeprefix(f"{name}."): v for k, v in last.items() if k.startswith(f"{name}.")}
    return [inside] if inside else []
