"""The kinds of node, each with the schema that the canvas makes a form of."""

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from marshmallow import Schema

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.interfaces import NodeKind
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.replies import counted


def _json_schema(settings: Schema) -> Json:
    spec = APISpec("", "", "3.1.0", plugins=[MarshmallowPlugin()])
    spec.components.schema("settings", schema=settings)
    schemas = spec.to_dict()["components"]["schemas"]
    # Nested schemas are referred to by their place in `components`.
    nested = {"components": {"schemas": schemas}} if "$ref" in str(schemas) else {}
    return dict(schemas["settings"], **nested)


def _described(kind: NodeKind) -> Json:
    settings = getattr(kind, "settings", None)
    return {
        "type": kind.name,
        **{key: getattr(kind, key) for key in ("title", "description", "has_source")},
        "settings_schema": None if settings is None else _json_schema(settings),
        "live_only": getattr(kind, "live_only", False),
    }


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    @blueprint.get("/flows/node-types")
    def node_types() -> Json:
        """The kinds of node that the loaded plugins provide."""
        return counted([_described(kind) for kind in engine.kinds.values()])
