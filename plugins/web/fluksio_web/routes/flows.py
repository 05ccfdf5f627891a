"""Flows: drafts, sources, publishing and syncing."""

from contextlib import suppress
from dataclasses import asdict, replace

from flask import g, request
from marshmallow import fields

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid, NotFound
from fluksio_core.flows.checker import refuse_issues
from fluksio_core.flows.entry import Entry
from fluksio_core.flows.hiding import hidden
from fluksio_core.flows.model import Flow
from fluksio_core.flows.schema import FlowSchema, StrictSchema, Whole, is_text, load_document
from fluksio_core.runs.history import iso
from fluksio_web.blueprint import ApiBlueprint, read_body
from fluksio_web.replies import counted

RESERVED = ("ws",)


class SourceSchema(StrictSchema):
    code = fields.String(required=True, validate=is_text)


class PublishSchema(StrictSchema):
    version = Whole(load_default=None)


class DraftSchema(StrictSchema):
    draft = fields.Boolean(load_default=False)


class SourcesSchema(StrictSchema):
    sources = fields.Boolean(load_default=False)


class RevisionSchema(StrictSchema):
    revision = fields.String(
        load_default=None,
        metadata={"description": "A 409 unless the flow has this revision; `none` for a new one."},
    )


class SyncSchema(StrictSchema):
    document = fields.Dict(required=True)
    publish = fields.Boolean(load_default=True)
    force = fields.Boolean(load_default=False)
    dry_run = fields.Boolean(load_default=False)


class SparingSchema(StrictSchema):
    unless_live = fields.Boolean(load_default=False)


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    catalog = engine.catalog
    unless_changed = blueprint.arguments(RevisionSchema, location="query")

    def issues_of(entry: Entry) -> list[Json]:
        return [asdict(issue) for issue in engine.checker.issues(Flow(entry.working))]

    def without_secrets(document: Json | None) -> Json | None:
        def shown(node: Json) -> Json:
            return node | {"params": hidden(engine.kinds.get(node["type"]), node["params"])}

        return document and document | {"nodes": list(map(shown, document["nodes"]))}

    def readable(entry: Entry) -> Entry:
        """With a webhook's secret, a viewer could post."""
        if g.token["role"] != "viewer":
            return entry
        published, draft = map(without_secrets, (entry.published, entry.draft))
        return replace(entry, published=published, draft=draft)

    def standing(entry: Entry) -> Json:
        shown = {
            "has_draft": entry.draft is not None,
            "published": entry.published is not None,
            "enabled": True,
        }
        for details in engine.hook.web_flow_details(name=entry.name):
            shown |= details
        return shown

    def detail(entry: Entry, *, sources: bool = False) -> Json:
        issues, entry = issues_of(entry), readable(entry)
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
            "definition": entry.working if sources else entry.working | {"nodes": nodes},
            "nodes": states,
            "issues": issues,
            "revision": entry.revision,
            **standing(entry),
        }

    def summary(entry: Entry) -> Json:
        return {key: entry.working[key] for key in ("name", "title", "mode", "version")} | {
            "node_count": len(entry.working["nodes"]),
            "error_count": len(issues_of(entry)),
            "module": (entry.working["origin"] or {}).get("module"),
            "updated_at": iso(entry.updated_at),
            **standing(entry),
        }

    @blueprint.get("/flows")
    def list_flows() -> Json:
        """Every flow."""
        return counted([summary(entry) for entry in catalog.entries()])

    @blueprint.get("/flows/<name>")
    @blueprint.arguments(SourcesSchema, location="query")
    def get_flow(query: Json, name: str) -> Json:
        """The working copy: the draft if there is one, else the published flow."""
        return detail(catalog.get(name), **query)

    @blueprint.get("/flows/<name>/documents")
    def get_documents(name: str) -> Json:
        """The published flow and the draft, with their sources. Either may be null."""
        entry = readable(catalog.get(name))
        return {"published": entry.published, "draft": entry.draft, "revision": entry.revision}

    @blueprint.get("/flows/<name>/inputs")
    @blueprint.arguments(DraftSchema, location="query")
    def get_inputs(query: Json, name: str) -> Json:
        """The inputs of the published flow, or of the draft."""
        if query["draft"]:
            return counted(catalog.get(name).working["inputs"])
        return counted(catalog.runnable(name, draft=False).document["inputs"])

    @blueprint.put("/flows/<name>")
    @blueprint.doc(requestBody={"content": {"application/json": {"schema": FlowSchema}}})
    @unless_changed
    def save_flow(seen: Json, name: str) -> Json:
        """Save a draft. A `version` other than the current one is a 409."""
        return detail(catalog.save(_available(name), read_body(request), **seen))

    @blueprint.post("/flows/<name>/sync")
    @blueprint.arguments(SyncSchema)
    @blueprint.arguments(SparingSchema, location="query")
    def sync_flow(body: Json, query: Json, name: str) -> Json:
        """Replace a flow with what its code declares, unless that could never run."""
        flow = Flow(load_document(_available(name), body.pop("document")))
        with suppress(NotFound, Invalid):  # nothing is published
            if query["unless_live"] and catalog.runnable(name, draft=False).mode == "live":
                return {"changed": False, "live": True}
        issues = engine.checker.issues(flow)
        refuse_issues(flow, [issue for issue in issues if issue.code != "missing_secret"])
        entry, changed = catalog.sync(flow.document, **body)
        answer = {"changed": changed, "version": entry.working["version"], "digest": entry.digest}
        if not (body["publish"] or body["dry_run"]):
            answer["draft_digest"] = catalog.keep(entry.working | {"held": True}).digest
        return answer

    @blueprint.delete("/flows/<name>")
    @unless_changed
    def delete_flow(seen: Json, name: str) -> Json:
        """Delete a flow. Its runs stay."""
        catalog.delete(name, **seen)
        return {"message": f"Deleted flow '{name}'."}

    @blueprint.get("/flows/<name>/nodes/<node>/source")
    def get_source(name: str, node: str) -> Json:
        """A node's source in the working copy."""
        return {"code": catalog.get(name).node(node)["source"] or ""}

    @blueprint.put("/flows/<name>/nodes/<node>/source")
    @blueprint.arguments(SourceSchema)
    @unless_changed
    def put_source(body: Json, seen: Json, name: str, node: str) -> Json:
        """Change a node's source in the draft."""
        catalog.set_source(name, node, body["code"], **seen)
        return body

    @blueprint.post("/flows/<name>/publish")
    @blueprint.arguments(PublishSchema)
    @unless_changed
    def publish_flow(body: Json, seen: Json, name: str) -> Json:
        """Make the draft the published flow."""
        return detail(catalog.publish(name, body["version"], **seen))

    @blueprint.post("/flows/<name>/discard-draft")
    @unless_changed
    def discard_draft(seen: Json, name: str) -> Json:
        """Go back to the published flow."""
        return detail(catalog.discard_draft(name, **seen))

    @blueprint.post("/flows/<name>/validate")
    def validate_flow(name: str) -> Json:
        """What keeps the working copy from running."""
        return {"issues": issues_of(catalog.get(name))}


def _available(name: str) -> str:
    if name in RESERVED:
        raise Invalid(f"'{name}' is the address of the flow socket. Give the flow another name.")
    return name
