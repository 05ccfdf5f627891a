"""Series: one run's points, and several runs' curves side by side."""

import math
from collections.abc import Iterator

import orjson
from flask import Response
from marshmallow import fields, validate
from webargs.fields import DelimitedList

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.store.database import Row
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.curves import View, joined, reduced
from fluksio_web.replies import Columns

MAX_POINTS = 100_000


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


class CurvesSchema(CompareSchema):
    points = fields.Integer(load_default=View.points, validate=validate.Range(8, MAX_POINTS))
    low = fields.Float(data_key="from")
    high = fields.Float(data_key="to")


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
        of_runs = engine.history.rows(query["ids"]) if query["ids"] else None
        return metrics.names(of_runs, query["flow"])

    def line_of(run: Row, metric: str, empty: bool) -> Json:
        label = run["id"] + ("" if run["seed"] is None else f" (seed {run['seed']})")
        line = {"label": label, "run": run["id"]}
        for summary in metrics.summaries(run, metric) if empty else ():
            line["note"] = engine.history.curve_note(summary["source_run"])
        return line

    @blueprint.get("/runs/series/compare")
    @blueprint.arguments(CompareSchema, location="query")
    def compare(query: Json) -> Response:
        """One metric of several runs against the step, elapsed time or another metric."""
        runs, metric, x = list(engine.history.rows(query["ids"])), query["metric"], query["x"]
        column, lines = Columns(), []
        for run in runs:
            xs, ys = joined(metrics, run, metric, x)
            points = orjson.dumps(list(zip(column(xs), column(ys), strict=True)))
            lines.append(line_of(run, metric, not xs) | {"points": orjson.Fragment(points)})
        body = orjson.dumps({"metric": metric, "x": x, "lines": lines})
        return Response(body, content_type=column.content_type)

    @blueprint.get("/runs/series/curves")
    @blueprint.arguments(CurvesSchema, location="query")
    def curves(query: Json) -> Response:
        """The same for a chart: between `from` and `to` in x, reduced to at most `points`."""
        runs, metric = list(engine.history.rows(query.pop("ids"))), query.pop("metric")
        view, column, lines = View(**query), Columns(), []
        for run in runs:
            xs, ys, total = reduced(metrics, run, metric, view)
            line = {"xs": column(xs), "ys": column(ys), "count": total, "reduced": len(xs) < total}
            lines.append({"note": ""} | line_of(run, metric, not total) | line)
        body = orjson.dumps({"metric": metric, "x": view.x, "lines": lines})
        return Response(body, content_type=column.content_type)
