"""The table of runs, and what can be done to many of its rows at once."""

from flask import g
from marshmallow import fields, validate
from sqlalchemy import bindparam, func, select
from webargs.fields import DelimitedList

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError, Invalid, NotFound, Unavailable
from fluksio_core.flows.schema import StrictSchema, Whole, is_text
from fluksio_core.limits import MAX_SWEEP
from fluksio_core.runs.history import STATUSES, iso, present, rows_among
from fluksio_core.runs.leaves import param_leaves, result_numbers
from fluksio_core.store.database import Row
from fluksio_core.store.tables import runs
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.queries import queries_of
from fluksio_web.table.index import RunIndex

MAX_PAGE = 10_000
MOST_SWEEPS = 200
IDS = select(runs.c.id)
_GROUPS = select(func.max(runs.c.seq).label("seq"), func.count().label("runs"))
_SIZES = _GROUPS.where(runs.c.group_id.is_not(None)).group_by(runs.c.group_id).subquery()
SWEEPS = select(runs.c.group_id.label("id"), runs.c.flow, runs.c.created_at, _SIZES.c.runs)
SWEEPS = SWEEPS.join(_SIZES, _SIZES.c.seq == runs.c.seq)
SWEEPS = SWEEPS.order_by(_SIZES.c.seq.desc()).limit(MOST_SWEEPS)
SWEEPS_OF_FLOW = SWEEPS.where(runs.c.flow == bindparam("flow"))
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
    where = fields.String()
    sort = fields.String(load_default="created_at", validate=is_sort)
    order = fields.String(load_default="desc", validate=validate.OneOf(["asc", "desc"]))
    limit = fields.Integer(validate=validate.Range(0, MAX_PAGE))
    offset = fields.Integer(load_default=0, validate=validate.Range(0, 2**31 - 1))
    columns = fields.Integer(
        validate=validate.Range(min=1),
        metadata={"description": "At most so many parameters, and so many results."},
    )


class BulkSchema(StrictSchema):
    action = fields.String(required=True, validate=validate.OneOf(["cancel", "retry", "delete"]))
    ids = fields.List(fields.String(validate=is_text), validate=validate.Length(max=MAX_SWEEP))
    where = fields.String()
    expect = Whole(
        allow_none=True,
        validate=validate.Range(min=0),
        metadata={"description": "Do nothing unless `where` matches just so many runs."},
    )


class SweepsSchema(StrictSchema):
    flow = fields.String(validate=is_text)


def _table_row(row: Row) -> Json:
    values = {"seed": row["seed"]} | param_leaves(row["params"]) | result_numbers(row["result"])
    return present(row) | {"values": values}


def _foremost(columns: list[str], most: int, sort: str, shown: list[Json]) -> list[str]:
    """The one that is sorted by, and then of those on the page the ones that are nested least."""
    on_page = set[str]().union(*(run["values"] for run in shown))
    ranked = sorted(columns, key=lambda name: (name != sort, name not in on_page, name.count(".")))
    return sorted(ranked[:most], key=columns.index)


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    history, index, queries = engine.history, RunIndex(engine.database), queries_of(engine)

    @blueprint.get("/runs/table")
    @blueprint.arguments(TableSchema, location="query")
    def get_table(query: Json) -> Json:
        """A page of runs with their values by column, and the columns that tell them apart."""
        filters: Json = {name: query[name] for name in ("flow", "status") if name in query}
        if "group" in query:
            filters["group"] = history.complete_group(query["group"])
        if "ids" in query:  # a link outlives some of the runs that it names
            filters["ids"] = {row["id"] for row in history.rows(query["ids"], missing_ok=True)}
        if "where" in query:
            matching = queries.matching(query["where"])
            filters["ids"] = filters["ids"] & matching if "ids" in filters else matching
        limit = query.get("limit", len(query["ids"]) if "ids" in query else 50)
        page = index.page(filters, query["sort"], query["order"] == "desc", limit, query["offset"])
        shown = list(map(_table_row, history.rows(page.ids, missing_ok=True)))
        queries.annotate(shown)
        columns, left_out = {"params": page.params, "metrics": page.metrics}, 0
        if "columns" in query and max(map(len, columns.values())) > query["columns"]:
            columns = {
                k: _foremost(v, query["columns"], query["sort"], shown) for k, v in columns.items()
            }
            kept = ["seed", *columns["params"], *columns["metrics"]]
            left_out = len(page.params) + len(page.metrics) + 1 - len(kept)
            for run in shown:
                run["values"] = {
                    name: run["values"][name] for name in kept if name in run["values"]
                }
        return {"runs": shown, "total": page.total, "columns": columns, "left_out": left_out}

    @blueprint.get("/runs/groups")
    @blueprint.arguments(SweepsSchema, location="query")
    def list_sweeps(query: Json) -> list[Json]:
        """The 200 sweeps with the newest runs."""
        rows = engine.database.all(SWEEPS_OF_FLOW if query else SWEEPS, **query)
        return [row | {"created_at": iso(row["created_at"])} for row in rows]

    def existing(ids: list[str]) -> set[str]:
        return {row["id"] for row in rows_among(engine.database, IDS, "id", ids)}

    def chosen(body: Json, failed: list[Json]) -> list[str]:
        """The whole ids of the runs that a bulk action is for."""
        if ("ids" in body) == ("where" in body) or body.keys() >= {"ids", "expect"}:
            raise Invalid("Give either `ids`, or `where` and perhaps `expect`.")
        if "where" in body:
            ids = queries.page(body["where"], {}, order="asc", expect=body.get("expect"))
            if body["action"] == "delete" and body.get("expect") is None:
                raise Invalid(
                    f"expect: The filter matches {len(ids)} of the runs. "
                    "To delete them, send that number as `expect`."
                )
            return ids
        whole, ids = existing(body["ids"]), []
        for run_id in dict.fromkeys(body["ids"]):
            try:
                ids.append(run_id if run_id in whole else history.row(run_id)["id"])
            except (Invalid, NotFound) as error:
                failed.append({"id": run_id, "detail": str(error)})
        return list(dict.fromkeys(ids))

    @blueprint.post("/runs/bulk")
    @blueprint.arguments(BulkSchema)
    def act_on_runs(body: Json) -> Json:
        """Cancel, retry or delete runs. One that is refused does not stop the others."""
        unknown: list[Json] = []
        ids, refused, created = chosen(body, unknown), {}, []
        if body["action"] == "cancel":  # together, or each freed slot would start the next one
            count = engine.control.cancel_all(engine.control.unfinished(set(ids)))
        elif body["action"] == "delete":
            count = len(deleted := engine.control.delete_all(ids))
            kept = existing(list(set(ids).difference(deleted)))
            refused = {run: f"Run {run} is running. Cancel it first." for run in ids if run in kept}
        else:
            for run_id in ids:
                try:
                    created.append(engine.submissions.retry(run_id, g.actor))
                except Unavailable:
                    raise
                except FluksioError as error:
                    refused[run_id] = str(error)
            count = len(created)
            queries.annotate(created)
        queries.changed(count)
        failed = [{"id": run, "detail": detail} for run, detail in refused.items()] + unknown
        done = [run for run in ids if run not in refused]
        return {"count": count, "done": done, "failed": failed, "runs": created}
