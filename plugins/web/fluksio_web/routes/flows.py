"""Flows: drafts, sources, publishing and syncing."""

from dataclasses import asdict

from flask import request
from marshmallow import fields

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid
from fluksio_core.flows.catalog import Entry
from fluksio_core.flows.checker import refuse_issues
from fluksio_core.flows.model import Flow
from fluksio_core.flows.schema import FlowSchema, StrictSchema, Whole, is_text, load_document
from fluksio_core.runs.history import iso
from fluksio_web.blueprint import ApiBlueprint, read_body

RESERVED = ("ws",)


class SourceSchema(StrictSchema):
    code = fields.String(required=True, validate=is_text)


class PublishSchema(StrictSchema):
    version = Whole(load_default=None)


class DraftSchema(StrictSchema):
    draft = fields.Boolean(load_default=False)


class SyncSchema(StrictSchema):
    document = fields.Dict(required=True)
    publish = fields.Boolean(load_default=True)
    force = fields.Boolean(load_default=False)
    dry_run = fields.Boolean(load_default=False)


def counted(items: list[Json] | list[str]) -> Json:
    return {"data": items, "count": len(items)}


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    catalog = engine.catalog

    def issues_of(entry: Entry) -> list[Json]:
        return [asdict(issue) for issue in engine.checker.issues(Flow(entry.working))]

    def detail(entry: Entry) -> Json:
        issues = issues_of(entry)
        errors = {issue["node"]: issue["message"] for issue in reversed(issues)}
        # Sources have their own route. Sent back in a saved document, they would undo edits there.
        nodes = [{k: v for k, v in n.items() if k != "source"} for n in entry.working["nodes"]]
        states = [
            {
                "id": f"{entry.name}.{node['id']}",
                "status": "error" if node["id"] in errors else "active",
                "error": errors.get(node["id"]),
            }
            for node in nodes
        ]
        return {
            "definition": entry.working | {"nodes": nodes},
            "nodes": states,
            "issues": issues,
            "has_draft": entry.draft is not None,
            "enabled": True,
        }

    def summary(entry: Entry) -> Json:
        return {key: entry.working[key] for key in ("name", "title", "mode", "version")} | {
            "node_count": len(entry.working["nodes"]),
            "error_count": len(issues_of(entry)),
            "has_draft": entry.draft is not None,
            "enabled": True,
            "updated_at": iso(entry.updated_at),
        }

    @blueprint.get("/flows")
    def list_flows() -> Json:
        """Every flow."""
        return counted([summary(entry) for entry in catalog.entries()])

    @blueprint.get("/flows/node-types")
    def node_types() -> Json:
        """The kinds of node that the loaded plugins provide."""
        shown = ("title", "description", "has_source")
        kinds = engine.kinds.items()
        return counted([{"type": t} | {k: getattr(kind, k) for k in shown} for t, kind in kinds])

    @blueprint.get("/flows/<name>")
    def get_flow(name: str) -> Json:
        """The working copy: the draft if there is one, else the published flow."""
        return detail(catalog.get(name))

    @blueprint.get("/flows/<name>/inputs")
    @blueprint.arguments(DraftSchema, location="query")
    def get_inputs(query: Json, name: str) -> Json:
        """The inputs of the published flow, or of the draft."""
        return counted(catalog.runnable(name, **query).document["inputs"])

    @blueprint.put("/flows/<name>")
    @blueprint.doc(requestBody={"content": {"application/json": {"schema": FlowSchema}}})
    def save_flow(name: str) -> Json:
        """Save a draft. A `version` other than the current one is a 409."""
        return detail(catalog.save(_available(name), read_body(request)))

    @blueprint.post("/flows/<name>/sync")
    @blueprint.arguments(SyncSchema)
    def sync_flow(body: Json, name: str) -> Json:
        """Replace a flow with what its code declares, unless that could never run."""
        flow = Flow(load_document(_available(name), body.pop("document")))
        issues = engine.checker.issues(flow)
        refuse_issues(flow, [issue for issue in issues if issue.code != "missing_secret"])
        entry, changed = catalog.sync(flow.document, **body)
        return {"changed": changed, "version": entry.working["version"]}

    @blueprint.delete("/flows/<name>")
    def delete_flow(name: str) -> Json:
        """Delete a flow. Its runs stay."""
        catalog.delete(name)
        return {"message": f"Deleted flow '{name}'."}

    @blueprint.get("/flows/<name>/nodes/<node>/source")
    def get_source(name: str, node: str) -> Json:
        """A node's source in the working copy."""
        return {"code": catalog.get(name).node(node)["source"] or ""}

    @blueprint.put("/flows/<name>/nodes/<node>/source")
    @blueprint.arguments(SourceSchema)
    def put_source(body: Json, name: str, node: str) -> Json:
        """Change a node's source in the draft."""
        catalog.set_source(name, node, body["code"])
        return body

    @blueprint.post("/flows/<name>/publish")
    @blueprint.arguments(PublishSchema)
    def publish_flow(body: Json, name: str) -> Json:
        """Make the draft the published flow."""
        return detail(catalog.publish(name, body["version"]))

    @blueprint.post("/flows/<name>/discard-draft")
    def discard_draft(name: str) -> Json:
        """Go back to the published flow."""
        return detail(catalog.discard_draft(name))

    @blueprint.post("/flows/<name>/validate")
    def validate_flow(name: str) -> Json:
        """What keeps the working copy from running."""
        return {"issues": issues_of(catalog.get(name))}


def _available(name: str) -> str:
    if name in RESERVED:
        raise Invalid(f"'{name}' is the address of the flow socket. Give the flow another name.")
    return name
