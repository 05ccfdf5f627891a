"""Series: one run's points, and several runs' curves side by side."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import orjson
from flask import Response
from marshmallow import fields, validate
from webargs.fields import DelimitedList

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.store.database import Row
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.replies import JSON5, strict_json, takes_json5


class PointsSchema(StrictSchema):
    name = fields.String(load_default="")
    stride = fields.Integer(load_default=1, validate=validate.Range(1, 2**31))


class NamesSchema(StrictSchema):
    ids = DelimitedList(fields.String(), load_default=list)
    flow = fields.String(load_default="")


class CompareSchema(StrictSchema):
    ids = DelimitedList(fields.String(), required=True)
    metric = fields.String(required=True)
    x = fields.String(load_default="step", metadata={"description": "step, time or a metric."})


class Columns:
    """Numbers for orjson, which is many times faster on floats but would write NaN as null."""

    def __init__(self) -> None:
        self.content_type = JSON5 if takes_json5() else "application/json"
        self._spell: Callable[[float], str] = encoding.dump if takes_json5() else strict_json

    def __call__(self, numbers: Sequence[float]) -> Sequence[Any]:
        if math.isfinite(sum(numbers)):
            return numbers
        return [n if math.isfinite(n) else orjson.Fragment(self._spell(n)) for n in numbers]


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    metrics = engine.metrics

    @blueprint.get("/runs/<run>/metrics")
    @blueprint.arguments(PointsSchema, location="query")
    def get_metrics(query: Json, run: str) -> Response:
        """The points of one series of a run, or of all."""
        summaries, column = metrics.summaries(engine.history.row(run), query["name"]), Columns()

        def pieces() -> Iterator[bytes]:
            opening = b"["
            for summary in summaries:
                name = summary["name"]
                for part in filter(None, metrics.points(summary, query["stride"])):
                    points = zip(part.steps, part.times, column(part.values), strict=True)
                    rows = [{"step": s, "ts": t, "value": v, "name": name} for s, t, v in points]
                    yield opening + orjson.dumps(rows)[1:-1]
                    opening = b","
            yield b"[]" if opening == b"[" else b"]"

        return Response(pieces(), content_type=column.content_type)

    @blueprint.get("/runs/<run>/series")
    def list_series(run: str) -> list[Json]:
        """A run's series, each with its number of points and its last, least and greatest."""
        return [
            {"name": summary["name"], "count": summary["count"]}
            | {k: math.nan if summary[k] is None else summary[k] for k in ("last", "min", "max")}
            for summary in metrics.summaries(engine.history.row(run))
        ]

    @blueprint.get("/runs/metrics/names")
    @blueprint.arguments(NamesSchema, location="query")
    def metric_names(query: Json) -> list[str]:
        """The names of the series of some runs, of a flow's runs, or of all."""
        return metrics.names([engine.history.row(run) for run in query["ids"]], query["flow"])

    def curve(run: Row, metric: str, x: str) -> tuple[Sequence[float], Sequence[float]]:
        points = metrics.whole(run, metric)
        if x == "step":
            return points.steps, points.values
        if x == "time":
            return [moment - points.times[0] for moment in points.times], points.values
        other = metrics.whole(run, x)
        by_step = dict(zip(other.steps, other.values, strict=True))
        shared = [index for index, step in enumerate(points.steps) if step in by_step]
        return [by_step[points.steps[i]] for i in shared], [points.values[i] for i in shared]

    @blueprint.get("/runs/series/compare")
    @blueprint.arguments(CompareSchema, location="query")
    def compare(query: Json) -> Response:
        """One metric of several runs against the step, elapsed time or another metric."""
        column, lines = Columns(), []
        for run in map(engine.history.row, query["ids"]):
            xs, ys = curve(run, query["metric"], query["x"])
            label = run["id"] + ("" if run["seed"] is None else f" (seed {run['seed']})")
            points = orjson.dumps(list(zip(column(xs), column(ys), strict=True)))
            line = {"label": label, "run": run["id"], "points": orjson.Fragment(points)}
            for summary in () if xs else metrics.summaries(run, query["metric"]):
                line["note"] = engine.history.curve_note(summary["source_run"])
            lines.append(line)
        body = orjson.dumps({"metric": query["metric"], "x": query["x"], "lines": lines})
        return Response(body, content_type=column.content_type)
