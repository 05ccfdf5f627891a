"""The routes through which widgets and the canvas read runs, besides their curves."""

from typing import Any

from marshmallow import ValidationError, fields, validate, validates_schema
from sqlalchemy import bindparam, select
from webargs.fields import DelimitedList

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema, is_text
from fluksio_core.runs.history import FILTERS, present
from fluksio_core.store.tables import runs
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.dashboards.schema import MAX_WIDGETS
from fluksio_web.dashboards.widgets import MAX_RUNS
from fluksio_web.run_values import RunValues

MAX_STARTED = 500
STARTED = select(*(column for column in runs.columns if column.name != "result"))
STARTED = STARTED.where(runs.c.started_at.is_not(None))
STARTED = STARTED.order_by(runs.c.seq.desc()).limit(bindparam("limit"))
STARTED_OF = {name: STARTED.where(FILTERS[name]) for name in ("flow", "group")}


class StartedSchema(StrictSchema):
    flow = fields.String(validate=is_text)
    group = fields.String(validate=is_text)
    limit = fields.Integer(load_default=1, validate=validate.Range(1, MAX_STARTED))

    @validates_schema
    def one_choice(self, query: Json, **_: Any) -> None:
        if ("flow" in query) == ("group" in query):
            raise ValidationError("Give either flow or group.")


class RunValuesSchema(StrictSchema):
    ids = DelimitedList(fields.String(), required=True, validate=validate.Length(max=MAX_RUNS))
    names = DelimitedList(fields.String(), validate=validate.Length(max=MAX_WIDGETS))


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    @blueprint.get("/runs/started")
    @blueprint.arguments(StartedSchema, location="query")
    def list_started_runs(query: Json) -> list[Json]:
        """The newest runs of a flow or a sweep that have begun: a queue must not blank a page."""
        if "group" in query:
            query["group"] = engine.history.complete_group(query["group"])
        statement = STARTED_OF["group" if "group" in query else "flow"]
        return list(map(present, engine.database.all(statement, **query)))

    @blueprint.get("/runs/values")
    @blueprint.arguments(RunValuesSchema, location="query")
    def get_run_values(query: Json) -> Json:
        """By run, the latest value of each message: inputs, outputs and emitted numbers."""
        found = {}
        for run in engine.history.rows(query["ids"], missing_ok=True):
            values = RunValues(engine, run)
            found[run["id"]] = values.named(query["names"]) if "names" in query else values.every()
        return found
