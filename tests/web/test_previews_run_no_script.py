"""An artifact is shown as a raster image or as plain text, or it is downloaded."""

from urllib.parse import quote, urlencode

import pytest

PAGE = b"<script>document.title = 'ran'</script>"
TEXT = "text/plain; charset=utf-8"


def headers_for(engine, **query):
    digest = engine.client.upload(PAGE)["digest"]
    reply = engine.http("GET", f"/artifacts/{digest}?{urlencode(query)}")
    assert (reply.status, reply.body) == (200, PAGE)
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.headers["Content-Security-Policy"].startswith("sandbox;")
    return reply.headers["Content-Type"], reply.headers["Content-Disposition"]


@pytest.mark.parametrize(
    ("preview", "served"),
    [
        ("IMAGE/PNG; x=1", ("image/png", "inline")),
        ("text/html", (TEXT, "inline")),
        ("image/svg+xml", (TEXT, "inline")),
        ("application/json", (TEXT, "inline")),
        ("application/pdf", ("application/octet-stream", "attachment")),
        ("image/png,text/html", ("application/octet-stream", "attachment")),
        ("", ("application/octet-stream", "attachment")),
    ],
)
def test_only_raster_images_keep_their_type(engine, preview, served):
    assert headers_for(engine, preview=preview) == served


@pytest.mark.parametrize(
    ("given", "named"),
    [("größe 1.npy", "größe 1.npy"), ("../..\\.profile", "profile"), ('a"\r\nb: c', 'a"b: c')],
)
def test_a_file_name_is_only_a_name(engine, given, named):
    disposition = headers_for(engine, filename=given)[1]
    assert disposition == f"attachment; filename*=UTF-8''{quote(named)}"
