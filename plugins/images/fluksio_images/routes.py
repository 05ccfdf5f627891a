"""A run's images: which ports have them, and a page of one port's steps."""

from typing import Any

from marshmallow import fields, validate

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import NotFound, listing
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.runs.history import match_name
from fluksio_core.store.database import Row
from fluksio_images.album import Album

MAX_PAGE = 1000


class ImagePageSchema(StrictSchema):
    start = fields.Integer(load_default=0, validate=validate.Range(0, 2**53))
    limit = fields.Integer(load_default=100, validate=validate.Range(1, MAX_PAGE))


def add_routes(blueprint: Any, engine: Engine) -> None:
    def albums(run: Row) -> dict[str, Album]:
        flow = engine.catalog.by_digest(run["flow_digest"])
        return {
            f"{flow.name}.{port.name}": Album(engine.database, run["id"], node.name, port.name)
            for node in flow.nodes
            for port in node.provides
            if port.dtype == "image"
        }

    def list_image_ports(run: str) -> list[Json]:
        """The run's `image` ports, each with the number of images that were emitted on it."""
        found = albums(engine.history.row(run))
        return [{"name": name, "count": album.count} for name, album in found.items()]

    def list_images(query: Json, run: str, name: str) -> list[Json]:
        """The images of one port from the step `start` on."""
        row = engine.history.row(run)
        found = albums(row)
        if match := match_name(name, row["flow"], found):
            return found[match].page(**query)
        raise NotFound(f"Run {row['id']} has no image port '{name}'. It has: {listing(found)}.")

    paged = blueprint.arguments(ImagePageSchema, location="query")
    blueprint.get("/runs/<run>/images")(list_image_ports)
    blueprint.get("/runs/<run>/images/<name>")(paged(list_images))
