"""Sets two runs side by side. The report on a reproduction is this too."""

import json
from collections.abc import Iterator

from fluksio_core.encoding import Json
from fluksio_core.runs.history import PENDING, present
from fluksio_core.runs.leaves import comparable, leaves
from fluksio_core.runs.metrics import Metrics
from fluksio_core.runs.series import Points
from fluksio_core.store.database import Row
from fluksio_provenance.code_changes import code_changes
from fluksio_provenance.data_changes import (
    data_changes,
    environment_changes,
    pairs,
    sides,
    written_changes,
)
from fluksio_provenance.record import Record

NODE_FIELDS = ("type", "timeout", "device", "device_policy", "resources")
GONE = "The points are gone with the run that recorded them."


def compare(a: Record, b: Record, *, files_shown: bool) -> Json:
    code_known = a.snapshot is not None and b.snapshot is not None
    rows = {
        "params": _beside(_params(a), _params(b)),
        "flow": [row for row in _beside(_definition(a), _definition(b)) if not row["same"]],
        "code": list(code_changes(a, b, files_shown=files_shown)) if code_known else [],
        "environment": environment_changes(a, b),
        "data": data_changes(a, b),
        "result": _beside(_result(a), _result(b)),
        "curves": list(_curves(a, b)),
        "artifacts": _beside(_artifacts(a), _artifacts(b)) + written_changes(a, b),
    }
    ended = all(record.row["status"] not in PENDING for record in (a, b))
    complete = _complete(a, b, ended=ended)
    outcome = rows["result"] + rows["curves"] + rows["artifacts"]
    same = {
        "params": _verdict(rows["params"], True),
        "code": _verdict(rows["flow"] + rows["code"], code_known and complete["code"]),
        "environment": _verdict(rows["environment"], complete["environment"]),
        "data": _verdict(rows["data"], complete["data"]),
        "result": _verdict(outcome, True) if ended else None,
    }
    unknown = list(dict.fromkeys(a.gaps() + b.gaps()))
    return {"a": present(a.row), "b": present(b.row), "same": same, "unknown": unknown} | rows


def _complete(a: Record, b: Record, *, ended: bool) -> dict[str, bool]:
    """For each part, whether any difference would have been seen."""
    executions = [execution for _, *both in pairs(a, b) for execution in both]
    own_work = not (a.resumed() or b.resumed())
    whole = ended and own_work and bool(executions)
    same_nodes = a.executions.keys() == b.executions.keys()
    return {
        "code": own_work and not (a.strayed() or b.strayed()),
        "environment": whole and all(e.environment for e in executions),
        "data": whole and same_nodes and all(e.dependencies is not None for e in executions),
    }


def _verdict(rows: list[Json], complete: bool) -> bool | None:
    """None where no difference is seen, but one could be hidden."""
    verdicts = {row["same"] for row in rows}
    return False if False in verdicts else (complete and None not in verdicts) or None


def _beside(one: Json, other: Json) -> list[Json]:
    rows = ({"name": name} | sides(one, other, name) for name in one | other)
    return [
        row | {"same": "a" in row and "b" in row and comparable(row["a"]) == comparable(row["b"])}
        for row in rows
    ]


def _params(record: Record) -> Json:
    seed = record.row["seed"]
    return ({} if seed is None else {"seed": seed}) | leaves(json.loads(record.row["params"]), "")


def _result(record: Record) -> Json:
    return {"(status)": record.row["status"]} | leaves(json.loads(record.row["result"]), "")


def _definition(record: Record) -> Json:
    """What in a flow's document bears on a run, apart from its code and its inputs."""
    found: Json = {"outputs": record.flow.outputs}
    for node in record.flow.nodes:
        found |= leaves(node.settings, f"{node.id}.")
        found |= {f"{node.id} {field}": node.document[field] for field in NODE_FIELDS}
        for field, ports in (("requires", node.requires), ("provides", node.provides)):
            found[f"{node.id} {field}"] = ", ".join(
                f"{p.port + '=' if p.port != p.name else ''}{p.name}: {p.dtype}" for p in ports
            )
    return found


def _artifacts(record: Record) -> Json:
    return {
        artifact["name"].partition(".")[2]: {
            "digest": artifact["digest"],
            "size": artifact["size"],
            "name": artifact["filename"],
        }
        for node in record.nodes
        for artifact in json.loads(node["artifacts"])
    }


def _curves(a: Record, b: Record) -> Iterator[Json]:
    metrics, history = a.engine.metrics, a.engine.history
    one, other = (
        {summary["name"].partition(".")[2]: summary for summary in metrics.summaries(record.row)}
        for record in (a, b)
    )
    for name in one | other:
        found = sides(one, other, name)
        row: Json = {"name": name, "same": False}
        for side, summary in found.items():
            last = float("nan") if summary["last"] is None else summary["last"]
            row[side] = {"count": summary["count"], "last": last}
        if len(found) < 2:
            yield row
        elif any(history.curve_note(summary["source_run"]) for summary in found.values()):
            alike = all(found["a"][k] == found["b"][k] for k in ("count", "last", "min", "max"))
            yield row | {"same": None if alike else False, "note": GONE}
        elif (step := _first_difference(metrics, found["a"], found["b"])) is None:
            yield row | {"same": True}
        else:
            yield row | {"note": f"They part at step {step}."}


def _first_difference(metrics: Metrics, one: Row, other: Row) -> int | None:
    """A chunk at a time, though the two are cut at different places. Times do not count."""
    ours, theirs = metrics.points(one), metrics.points(other)
    a = b = Points()
    while True:
        a, b = a or next(ours, Points()), b or next(theirs, Points())
        if not (a and b):
            return (a or b).steps[0] if a or b else None
        size = min(len(a), len(b))
        if a.steps[:size] != b.steps[:size] or a.values[:size] != b.values[:size]:
            for i, j, x, y in zip(a.steps, b.steps, a.values, b.values, strict=False):
                if i != j or (x != y and (x == x or y == y)):
                    return min(i, j)
        a, b = a[size:], b[size:]
