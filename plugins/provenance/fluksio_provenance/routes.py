"""The routes. What does the work is imported on first use, to keep the engine's start quick."""

from typing import TYPE_CHECKING, Any

from flask import Response, g
from marshmallow import fields, validate

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema
from fluksio_provenance.lineage import Lineage

if TYPE_CHECKING:
    from fluksio_provenance.record import Record

MAX_PAGE = 1000
OLDER_THAN = 3600.0


class ReproduceSchema(StrictSchema):
    overwrite = fields.Boolean(
        load_default=False,
        metadata={"description": "Even if its nodes would write over files that have changed."},
    )


class LineagePageSchema(StrictSchema):
    limit = fields.Integer(load_default=50, validate=validate.Range(0, MAX_PAGE))
    offset = fields.Integer(load_default=0, validate=validate.Range(0, 2**31 - 1))


class CollectSchema(StrictSchema):
    dry_run = fields.Boolean(load_default=False)
    older_than = fields.Float(
        load_default=OLDER_THAN,
        validate=validate.Range(min=0),
        metadata={"description": "Keep what was saved or submitted within this many seconds."},
    )


def add_routes(blueprint: Any, engine: Engine, lineage: Lineage) -> None:
    def record(run: str) -> "Record":
        from fluksio_provenance.record import Record

        return Record(engine, run)

    def get_provenance(run: str) -> Json:
        """A run's code, packages and data, and the runs that reproduce it."""
        from fluksio_provenance.reproducing import summary

        return summary(record(run))

    def download_code(run: str) -> Response:
        """A run's code, flow and package versions, as a gzipped tar file."""
        from fluksio_provenance.archive import archive

        found = record(run)
        headers = {
            "Content-Disposition": f"attachment; filename={found.flow.name}-{found.id}.tar.gz"
        }
        return Response(archive(found), headers=headers, content_type="application/gzip")

    def reproduce_run(body: Json, run: str) -> tuple[Json, int]:
        """Execute a finished run's stored code again, with no cache, as a new run."""
        from fluksio_provenance.reproducing import reproduce

        return blueprint.accepted([reproduce(record(run), g.actor, **body)])[0], 202

    def diff_runs(run: str, other: str) -> Json:
        """Two runs side by side: parameters, code, packages, data and results."""
        from fluksio_provenance.comparing import compare

        return compare(record(run), record(other), files_shown=g.token["role"] != "viewer")

    def get_lineage(query: Json, digest: str) -> Json:
        """The runs that made an artifact, and those that used it, newest first."""
        return lineage.of(digest, **query)

    def gc_defaults() -> Json:
        """Whether the store can free space, and how long an unused artifact is kept by default."""
        return {"supported": engine.artifacts.collectable, "older_than": OLDER_THAN}

    def collect_garbage(body: Json) -> Json:
        """Delete the artifacts that nothing refers to."""
        from fluksio_provenance.collecting import collect

        return collect(engine, **body)

    accepted = blueprint.alt_response(202, description="The new run", success=True)
    for_admins, arguments = blueprint.needs("admin"), blueprint.arguments
    blueprint.get("/runs/<run>/provenance")(get_provenance)
    blueprint.get("/runs/<run>/code")(blueprint.needs("member")(download_code))
    blueprint.post("/runs/<run>/reproduce")(arguments(ReproduceSchema)(accepted(reproduce_run)))
    blueprint.get("/runs/<run>/diff/<other>")(diff_runs)
    blueprint.get("/artifacts/<digest>/lineage")(
        arguments(LineagePageSchema, location="query")(get_lineage)
    )
    blueprint.get("/gc")(for_admins(gc_defaults))
    blueprint.post("/gc")(arguments(CollectSchema)(for_admins(collect_garbage)))
