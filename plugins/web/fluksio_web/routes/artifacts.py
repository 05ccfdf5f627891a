"""Artifacts in and out, streamed."""

import os
import re
from urllib.parse import quote

from flask import Response, request
from marshmallow import fields
from werkzeug.wsgi import FileWrapper

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.runtime import runner
from fluksio_web.blueprint import ApiBlueprint, read_block

BYTES = "application/octet-stream"
RASTER_IMAGES = {f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp", "apng")}
TEXT_ENDINGS = ("json", "jsonl", "xml", "yaml", "toml", "javascript")
# Whatever a browser takes an artifact for, it gets an origin of its own and loads nothing.
POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'"


class UploadSchema(StrictSchema):
    name = fields.String(load_default="")
    media_type = fields.String(load_default=BYTES)


class DownloadSchema(StrictSchema):
    preview = fields.String(load_default="", metadata={"description": "Its media type."})
    filename = fields.String(load_default="")


def _shown_as(media_type: str) -> str | None:
    """The type under which a browser may show an artifact: one that cannot hold a script."""
    bare = media_type.partition(";")[0].strip().lower()
    if bare in RASTER_IMAGES:
        return bare
    is_text = bare.startswith("text/") or bare.endswith(TEXT_ENDINGS)
    return "text/plain; charset=utf-8" if is_text else None


def _disposition(inline: bool, filename: str) -> str:
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", filename)[-1])).strip(". ")[-200:]
    kind = "inline" if inline else "attachment"
    return f"{kind}; filename*=UTF-8''{quote(name, safe='')}" if name else kind


def add_routes(blueprint: ApiBlueprint, engine: Engine) -> None:
    @blueprint.put("/artifacts")
    @blueprint.arguments(UploadSchema, location="query")
    @blueprint.doc(requestBody={"content": {BYTES: {}}})
    def upload(query: Json) -> Json:
        """Store the body, and answer with a reference to it."""
        digest, size = engine.artifacts.save(iter(lambda: read_block(request, runner.BLOCK), b""))
        return {"digest": digest, "size": size, **query}

    @blueprint.get("/artifacts/<digest>")
    @blueprint.arguments(DownloadSchema, location="query")
    def download(query: Json, digest: str) -> Response:
        """An artifact's bytes, or a range of them."""
        reader = engine.artifacts.open(digest)
        reader.seek(0, os.SEEK_END)  # an open reader knows its size, with no request to the store
        size = reader.tell()
        reader.seek(0)
        blocks = FileWrapper(reader, 1 << 20)
        shown_as = _shown_as(query["preview"])
        reply = Response(blocks, content_type=shown_as or BYTES, direct_passthrough=True)
        reply.headers.update(
            {
                "Content-Length": str(size),
                "Content-Disposition": _disposition(bool(shown_as), query["filename"]),
                "Content-Security-Policy": POLICY,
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
