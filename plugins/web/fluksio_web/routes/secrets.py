"""Secrets go in by value and come out by name."""

from marshmallow import fields

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.replies import counted


class SecretSchema(StrictSchema):
    value = fields.String(required=True)


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    @blueprint.get("/secrets")
    @blueprint.needs("member")
    def list_secrets() -> Json:
        """The names of the secrets."""
        return counted(engine.secrets.names())

    @blueprint.put("/secrets/<name>")
    @blueprint.arguments(SecretSchema)
    def put_secret(body: Json, name: str) -> Json:
        """Set a secret."""
        engine.secrets.put(name, body["value"])
        return {"message": f"Set secret '{name}'."}

    @blueprint.delete("/secrets/<name>")
    def delete_secret(name: str) -> Json:
        """Delete a secret."""
        engine.secrets.delete(name)
        return {"message": f"Deleted secret '{name}'."}
