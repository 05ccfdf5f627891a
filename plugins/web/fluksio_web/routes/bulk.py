"""Cancelling, retrying or deleting many runs at once."""

from flask import g
from marshmallow import fields, validate
from sqlalchemy import select

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError, Invalid, NotFound, Unavailable
from fluksio_core.runs.history import rows_among
from fluksio_core.store.tables import runs
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.queries import ChosenRunsSchema, queries_of

IDS = select(runs.c.id)


class BulkSchema(ChosenRunsSchema):
    action = fields.String(required=True, validate=validate.OneOf(["cancel", "retry", "delete"]))


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    history, queries = engine.history, queries_of(engine)

    def existing(ids: list[str]) -> set[str]:
        return {row["id"] for row in rows_among(engine.database, IDS, "id", ids)}

    def chosen(body: Json, failed: list[Json]) -> list[str]:
        """The whole ids of the runs that a bulk action is for."""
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
