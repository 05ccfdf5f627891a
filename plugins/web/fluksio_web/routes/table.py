"""The table of runs, and the sweeps that it can be narrowed to."""

from marshmallow import fields, validate
from sqlalchemy import bindparam, func, select
from webargs.fields import DelimitedList

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema, is_text
from fluksio_core.runs.history import STATUSES, iso, present
from fluksio_core.runs.leaves import param_leaves, result_numbers
from fluksio_core.store.database import Row
from fluksio_core.store.tables import runs
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.queries import queries_of
from fluksio_web.table.index import RunIndex

MAX_PAGE = 10_000
MOST_SWEEPS = 200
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
