"""Dashboards: drafts and publishing, and what their widgets read."""

from typing import Any

from flask import request
from marshmallow import ValidationError, fields, validate, validates_schema
from webargs.fields import DelimitedList

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.model import Flow
from fluksio_core.flows.schema import StrictSchema, Whole, is_text
from fluksio_core.runs.history import iso
from fluksio_web.blueprint import ApiBlueprint, read_body
from fluksio_web.dashboards.generating import dashboard_for, ports_of
from fluksio_web.dashboards.readings import started_runs, values_of
from fluksio_web.dashboards.schema import MAX_WIDGETS, DashboardSchema, load_dashboard
from fluksio_web.dashboards.store import Dashboard, Dashboards
from fluksio_web.dashboards.widgets import MAX_RUNS, flows_of
from fluksio_web.routes.flows import counted

DOCUMENT = {"content": {"application/json": {"schema": DashboardSchema}}}
MAX_STARTED = 500


class WhichCopySchema(StrictSchema):
    draft = fields.Boolean(load_default=False)


class ExpectedVersionSchema(StrictSchema):
    version = Whole(load_default=None)


class FromFlowSchema(StrictSchema):
    force = fields.Boolean(load_default=False)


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
    names = DelimitedList(fields.String(), required=True, validate=validate.Length(max=MAX_WIDGETS))


def _described(dashboard: Dashboard, *, draft: bool = True) -> Json:
    document = (None if draft else dashboard.published) or dashboard.working
    return document | {
        "has_draft": dashboard.draft is not None,
        "published": dashboard.published is not None,
        "updated_at": iso(dashboard.updated_at),
    }


def _summary(dashboard: Dashboard) -> Json:
    described = _described(dashboard, draft=False)
    widgets = described.pop("widgets")
    flows = sorted({flow for widget in widgets for flow in flows_of(widget)})
    return described | {"widget_count": len(widgets), "flows": flows}


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    dashboards = Dashboards(engine.database)

    @blueprint.get("/dashboards")
    def list_dashboards() -> Json:
        """Every dashboard, with the flows whose messages it shows."""
        return counted(list(map(_summary, dashboards.all())))

    @blueprint.get("/dashboards/<name>")
    @blueprint.arguments(WhichCopySchema, location="query")
    def get_dashboard(query: Json, name: str) -> Json:
        """The published dashboard, or with `draft` the working copy."""
        return _described(dashboards.get(name), **query)

    @blueprint.post("/dashboards/<name>")
    @blueprint.doc(requestBody=DOCUMENT)
    def create_dashboard(name: str) -> Json:
        """Publish a new dashboard, which is empty unless the body is a document."""
        return _described(dashboards.create(load_dashboard(name, read_body(request))))

    @blueprint.put("/dashboards/<name>")
    @blueprint.doc(requestBody=DOCUMENT)
    def save_dashboard(name: str) -> Json:
        """Save a draft. A `version` other than the current one is a 409."""
        return _described(dashboards.save(load_dashboard(name, read_body(request))))

    @blueprint.post("/dashboards/<name>/publish")
    @blueprint.arguments(ExpectedVersionSchema)
    def publish_dashboard(body: Json, name: str) -> Json:
        """Make the draft the published dashboard."""
        return _described(dashboards.publish(name, **body))

    @blueprint.post("/dashboards/<name>/discard-draft")
    @blueprint.arguments(ExpectedVersionSchema)
    def discard_dashboard_draft(body: Json, name: str) -> Json:
        """Go back to the published dashboard."""
        return _described(dashboards.discard_draft(name, **body))

    @blueprint.delete("/dashboards/<name>")
    def delete_dashboard(name: str) -> Json:
        """Delete a dashboard and its draft."""
        dashboards.delete(name)
        return {"message": f"Deleted dashboard '{name}'."}

    @blueprint.post("/dashboards/from-flow/<name>")
    @blueprint.arguments(FromFlowSchema)
    def dashboard_from_flow(body: Json, name: str) -> Json:
        """Publish `<flow>_results`. If that was edited, it is a 409 unless forced."""
        entry = engine.catalog.get(name)
        document = dashboard_for(Flow(entry.published or entry.working))
        return _described(dashboards.regenerate(document, **body))

    @blueprint.get("/dashboards/bindable-messages")
    def bindable_messages() -> Json:
        """The messages of every published flow, live or batch."""
        flows = (Flow(entry.published) for entry in engine.catalog.entries() if entry.published)
        return counted(
            [
                {"name": f"{flow.name}.{name}", "flow": flow.name, "version": flow.version}
                | {"live": flow.mode == "live", "input": name not in flow.providers}
                | {"dtype": port.dtype, "stream": port.stream}
                for flow in flows
                for name, port in ports_of(flow).items()
            ]
        )

    @blueprint.get("/runs/started")
    @blueprint.arguments(StartedSchema, location="query")
    def list_started_runs(query: Json) -> list[Json]:
        """The newest runs of a flow or a sweep that have begun."""
        return started_runs(engine, **query)

    @blueprint.get("/runs/values")
    @blueprint.arguments(RunValuesSchema, location="query")
    def get_run_values(query: Json) -> Json:
        """By run, the latest value of some messages: inputs, outputs and emitted numbers."""
        rows = engine.history.rows(query["ids"], missing_ok=True)
        return {run["id"]: values_of(engine, run, query["names"]) for run in rows}
