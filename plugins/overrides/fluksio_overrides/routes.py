"""What a client needs to read an override by its setting's type."""

from collections.abc import Callable
from typing import Any

from marshmallow import fields

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema
from fluksio_overrides.overriding import Overrides


class SettingsQuerySchema(StrictSchema):
    draft = fields.Boolean(load_default=False)


def add_routes(blueprint: Any, engine: Engine, overrides: Callable[[], Overrides]) -> None:
    def get_settings(query: Json, name: str) -> Json:
        """The settings that a run may override, in the shape of the flow's inputs."""
        settings = overrides().describe(engine.catalog.runnable(name, **query))
        return {"data": settings, "count": len(settings)}

    with_query = blueprint.arguments(SettingsQuerySchema, location="query")
    blueprint.get("/flows/<name>/settings")(with_query(get_settings))
