"""The table of runs, and what can be done to many of its rows at once."""

from flask import g
from marshmallow import fields, validate
from webargs.fields import DelimitedList

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError, Unavailable
from fluksio_core.flows.schema import StrictSchema, is_text
from fluksio_core.runs.history import STATUSES, present
from fluksio_core.runs.leaves import param_leaves, result_numbers
from fluksio_core.runs.submissions import MAX_SWEEP
from fluksio_core.store.database import Row
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.table.index import RunIndex
from fluksio_web.table.warming import Warmer

MAX_PAGE = 10_000
SORTS = ("created_at", "duration_ms", "status", "flow", "seed", "id", "group_id")
is_sort = validate.Regexp(
    rf"({'|'.join(SORTS)})\Z|(param|metric)\.",
    error=f"Sort by param.<path>, metric.<path> or one of: {', '.join(SORTS)}.",
)


class TableSchema(StrictSchema):
    flow = fields.String()
    status = fields.String(validate=validate.OneOf(STATUSES))
    group = fields.String()
    ids = DelimitedList(fields.String())
    sort = fields.String(load_default="created_at", validate=is_sort)
    order = fields.String(load_default="desc", validate=validate.OneOf(["asc", "desc"]))
    limit = fields.Integer(validate=validate.Range(0, MAX_PAGE))
    offset = fields.Integer(load_default=0, validate=validate.Range(0, 2**31 - 1))


class BulkSchema(StrictSchema):
    action = fields.String(required=True, validate=validate.OneOf(["cancel", "retry", "delete"]))
    ids = fields.List(
        fields.String(validate=is_text), required=True, validate=validate.Length(max=MAX_SWEEP)
    )


def _table_row(row: Row) -> Json:
    values = {"seed": row["seed"]} | param_leaves(row["params"]) | result_numbers(row["result"])
    return present(row) | {"values": values}


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    history, index = engine.history, RunIndex(engine.database)
    if engine.settings.executes != "own":  # an engine for one command shows no table
        Warmer(engine, index).start()

    @blueprint.get("/runs/table")
    @blueprint.arguments(TableSchema, location="query")
    def get_table(query: Json) -> Json:
        """A page of runs with their values by column, and the columns that tell them apart."""
        filters: Json = {name: query[name] for name in ("flow", "status") if name in query}
        if "group" in query:
            filters["group"] = history.complete_group(query["group"])
        if "ids" in query:  # a link outlives some of the runs that it names
            filters["ids"] = {row["id"] for row in history.rows(query["ids"], missing_ok=True)}
        limit = query.get("limit", len(query["ids"]) if "ids" in query else 50)
        page = index.page(filters, query["sort"], query["order"] == "desc", limit, query["offset"])
        return {
            "runs": list(map(_table_row, history.rows(page.ids, missing_ok=True))),
            "total": page.total,
            "columns": {"params": page.params, "metrics": page.metrics},
        }

    @blueprint.post("/runs/bulk")
    @blueprint.arguments(BulkSchema)
    def act_on_runs(body: Json) -> Json:
        """Cancel, retry or delete runs. One that is refused does not stop the others."""
        done, failed, created = [], [], []
        for run_id in dict.fromkeys(body["ids"]):
            try:
                row = history.row(run_id)
                if body["action"] == "retry":
                    created.append(engine.submissions.retry(row["id"], g.actor))
                elif body["action"] == "delete":
                    engine.control.delete(row["id"])
                done.append(row)
            except Unavailable:
                raise
            except FluksioError as error:
                failed.append({"id": run_id, "detail": str(error)})
        if body["action"] == "cancel":  # together, or each freed slot would start the next one
            engine.control.cancel_all(done)
        return {"done": [row["id"] for row in done], "failed": failed, "runs": created}
