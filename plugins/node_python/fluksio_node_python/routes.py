"""How `sync` uploads code."""

import base64
from typing import Any

from marshmallow import ValidationError, fields

from fluksio_core.encoding import Json
from fluksio_core.flows.schema import StrictSchema, is_text
from fluksio_node_python.code_store import CodeStore


class Base64(fields.String):
    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return base64.b64decode(value, validate=True)
        except (TypeError, ValueError):
            raise ValidationError("Not base64 text.") from None


class CodeDigestsSchema(StrictSchema):
    digests = fields.List(fields.String(validate=is_text), required=True)


class CodeUploadSchema(StrictSchema):
    contents = fields.List(Base64(), required=True)


def add_routes(blueprint: Any, code: CodeStore) -> None:
    def missing_code(body: Json) -> Json:
        """Which of these SHA-256 digests of source files the engine lacks."""
        return {"digests": code.missing(body["digests"])}

    def upload_code(body: Json) -> Json:
        """Store source files, snapshots or pickled functions under their digests."""
        code.put(body["contents"])
        return {"count": len(body["contents"])}

    blueprint.post("/code/missing")(blueprint.arguments(CodeDigestsSchema)(missing_code))
    blueprint.post("/code")(blueprint.arguments(CodeUploadSchema)(upload_code))
