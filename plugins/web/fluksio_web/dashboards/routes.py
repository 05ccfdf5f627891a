"""Dashboards: drafts and publishing, and what their widgets read."""

from flask import request
from marshmallow import fields

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.model import Flow
from fluksio_core.flows.schema import StrictSchema, Whole
from fluksio_core.runs.history import iso
from fluksio_web.blueprint import ApiBlueprint, read_body
from fluksio_web.dashboards import readings
from fluksio_web.dashboards.generating import dashboard_for, ports_of
from fluksio_web.dashboards.schema import DashboardSchema, load_dashboard
from fluksio_web.dashboards.store import Dashboard, Dashboards
from fluksio_web.dashboards.widgets import flows_of
from fluksio_web.replies import counted

DOCUMENT = {"content": {"application/json": {"schema": DashboardSchema}}}


class WhichCopySchema(StrictSchema):
    draft = fields.Boolean(load_default=False)


class ExpectedVersionSchema(StrictSchema):
    version = Whole(load_default=None)
    seen_at = fields.String()


class SeenSchema(StrictSchema):
    seen_at = fields.String(metadata={"description": "The `updated_at` that it must still have."})


class FromFlowSchema(StrictSchema):
    force = fields.Boolean(load_default=False)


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
    readings.add_routes(blueprint, engine)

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
    @blueprint.arguments(SeenSchema, location="query")
    def save_dashboard(query: Json, name: str) -> Json:
        """Save a draft. A `version` other than the current one is a 409."""
        return _described(dashboards.save(load_dashboard(name, read_body(request)), **query))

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
        activates = bool(engine.hook.web_snapshot.get_hookimpls())
        messages: list[Json] = [
            {"name": f"{flow.name}.{name}", "flow": flow.name, "updated_at": iso(entry.updated_at)}
            | {"live": activates and flow.mode == "live", "input": name not in flow.providers}
            | {"dtype": port.dtype, "stream": port.stream}
            for entry in engine.catalog.entries()
            if entry.published and (flow := Flow(entry.published))
            for name, port in ports_of(flow).items()
        ]
        return counted(messages)
