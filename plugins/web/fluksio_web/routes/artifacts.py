"""Artifacts in and out, streamed."""

from flask import Response, request
from marshmallow import fields
from werkzeug.wsgi import FileWrapper

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.runtime import runner
from fluksio_web.blueprint import ApiBlueprint, read_block

BYTES = "application/octet-stream"


class UploadSchema(StrictSchema):
    name = fields.String(load_default="")
    media_type = fields.String(load_default=BYTES)


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    @blueprint.put("/artifacts")
    @blueprint.arguments(UploadSchema, location="query")
    @blueprint.doc(requestBody={"content": {BYTES: {}}})
    def upload(query: Json) -> Json:
        """Store the body, and answer with a reference to it."""
        digest, size = engine.artifacts.save(iter(lambda: read_block(request, runner.BLOCK), b""))
        return {"digest": digest, "size": size, **query}

    @blueprint.get("/artifacts/<digest>")
    def download(digest: str) -> Response:
        """An artifact's bytes, or a range of them."""
        size = engine.artifacts.require(digest)
        blocks = FileWrapper(engine.artifacts.open(digest), 1 << 20)
        # Always a download of plain bytes: a browser must not run an artifact on our origin.
        reply = Response(blocks, content_type=BYTES, direct_passthrough=True)
        reply.headers.update(
            {
                "Content-Length": str(size),
                "Content-Disposition": "attachment",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "private, max-age=31536000, immutable",
            }
        )
        reply.set_etag(digest)
        try:
            reply.make_conditional(request, accept_ranges=True, complete_length=size)
        except Exception:
            blocks.close()
            raise
        return reply
