"""Exports. Each takes its selectors in the address, or as a body where ids are too many."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from flask import Response
from marshmallow import fields, validate

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import is_text
from fluksio_core.runs.history import FILTERS, match_name
from fluksio_core.store.database import Row
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.exports import (
    POINT_COLUMNS,
    RUN_COLUMNS,
    Csv,
    JsonLines,
    WideColumns,
    in_pieces,
    wide_row,
)
from fluksio_web.queries import needs_queries, queries_of, taken
from fluksio_web.replies import dump_for_client
from fluksio_web.routes.runs import Moment, SelectionSchema


class Names(fields.List[str]):
    """A list, or text in which commas separate them."""

    def __init__(self) -> None:
        super().__init__(fields.String(validate=is_text), load_default=list)

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(value, str):
            value = [name.strip() for name in value.split(",") if name.strip()]
        return super()._deserialize(value, *arguments, **options)


class ExportSchema(SelectionSchema):
    ids = Names()
    until = Moment()
    format = fields.String(load_default="csv", validate=validate.OneOf(["csv", "jsonl"]))


class ExportMetricsSchema(ExportSchema):
    name = Names()
    stride = fields.Integer(load_default=1, validate=validate.Range(1, 2**31))


class ExportRunsSchema(ExportSchema):
    params = Names()
    metrics = Names()


def _writer(asked: Json) -> Csv | JsonLines:
    if asked["format"] == "csv":
        return Csv()
    return JsonLines(dump_for_client())


def _download(parts: Iterable[bytes], content_type: str, filename: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename={filename}"}
    return Response(in_pieces(parts), content_type=content_type, headers=headers)


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    history, metrics, queries = engine.history, engine.metrics, queries_of(engine)

    def selected(asked: Json) -> Callable[[], Iterator[Row]]:
        """Gives the runs, in order, as often as it is called. A wrong id or filter raises now."""
        filters = {name: asked[name] for name in FILTERS if asked.get(name, "") != ""}
        if "until" in asked:
            filters["before"] = min(asked[name] for name in ("until", "before") if name in asked)
        named = {row["id"]: row["seq"] for row in history.rows(asked["ids"])}
        if needs_queries(asked):
            ids = queries.page(asked.get("where"), filters, **taken(asked, "sort", "order"))
        elif named and not filters:
            ids = sorted(named, key=named.__getitem__, reverse=True)
        else:
            ids = history.ids(**filters)
        ids = [run for run in ids if run in named] if named else ids
        return partial(history.rows, ids, missing_ok=True)

    def annotated(runs: Iterator[Row]) -> Iterator[Row]:
        while some := list(islice(runs, 100)):
            queries.annotate(some)
            yield from some

    def series_of(run: Row, wanted: list[str]) -> list[Row]:
        found = {summary["name"]: summary for summary in metrics.summaries(run)}
        names = {match_name(name, run["flow"], found) for name in wanted or found}
        return [summary for name, summary in found.items() if name in names]

    def export_metrics(asked: Json) -> Response:
        """The long table: a row per run, series and step."""
        runs, writer = selected(asked), _writer(asked)

        def parts() -> Iterator[bytes]:
            yield writer.header(POINT_COLUMNS)
            for run in runs():
                for summary in series_of(run, asked["name"]):
                    for points in filter(None, metrics.points(summary, asked["stride"])):
                        yield writer.points(run["id"], summary["name"], points)

        return _download(parts(), writer.content_type, f"metrics.{asked['format']}")

    def export_runs(asked: Json) -> Response:
        """The wide table: a row per run, with a column per parameter that varied and per number."""
        runs, writer = selected(asked), _writer(asked)
        found = WideColumns(annotated(runs()))
        columns = [*RUN_COLUMNS, *found.choose(asked["params"], asked["metrics"]), *found.written]

        def parts() -> Iterator[bytes]:
            yield writer.header(columns)
            for run in annotated(runs()) if found.written else runs():
                yield writer.row(wide_row(run, columns))

        return _download(parts(), writer.content_type, f"runs.{asked['format']}")

    def exported_series(asked: Json) -> list[str]:
        """The series that the selected runs have."""
        return metrics.names(selected(asked)())

    def exported_columns(asked: Json) -> list[str]:
        """The parameters and the numbers that the selected runs have."""
        return WideColumns(selected(asked)()).choose(["*"])

    for path, schema, view in (
        ("metrics", ExportMetricsSchema, export_metrics),
        ("metrics/names", ExportMetricsSchema, exported_series),
        ("runs", ExportRunsSchema, export_runs),
        ("runs/names", ExportRunsSchema, exported_columns),
    ):
        blueprint.get(f"/runs/export/{path}")(blueprint.arguments(schema, location="query")(view))
        by_body = blueprint.arguments(schema)(view)
        blueprint.post(f"/runs/export/{path}")(blueprint.needs("viewer")(by_body))
