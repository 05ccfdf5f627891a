"""The browser UI: one page for all its addresses, and its assets. Neither holds any data."""

from pathlib import Path

from flask import Flask, Response, request, send_from_directory

BUNDLE = Path(__file__).with_name("static")
PAGES = (
    "/",
    "/sign-in",
    "/runs",
    "/runs/<name>",
    "/compare",
    "/diff",
    "/settings",
    "/flows",
    "/flows/<name>",
    "/dashboards",
    "/dashboards/<name>",
)
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
NOT_BUILT = (
    "The API is up, but this installation lacks the browser UI. Install the package again with "
    "pip, or in a checkout run `npm ci && npm run build` in plugins/web/ui.\n"
)
YEAR = 365 * 24 * 3600


def add_pages(app: Flask) -> None:
    def page(name: str = "") -> Response:
        if not (BUNDLE / "index.html").is_file():
            return Response(NOT_BUILT, 503, mimetype="text/plain")
        reply = Response((BUNDLE / "index.html").read_bytes(), mimetype="text/html")
        reply.cache_control.no_cache = True
        reply.add_etag()
        reply.make_conditional(request)
        return _confined(reply)

    def asset(name: str) -> Response:
        # An asset's name holds a hash of its content.
        reply = send_from_directory(BUNDLE / "assets", name, max_age=YEAR)
        reply.cache_control.immutable = True
        return _confined(reply)

    for path in PAGES:
        app.add_url_rule(path, view_func=page)
    app.add_url_rule("/assets/<name>", view_func=asset)


def _confined(reply: Response) -> Response:
    reply.headers["Content-Security-Policy"] = POLICY
    reply.headers["X-Content-Type-Options"] = "nosniff"
    reply.headers["Referrer-Policy"] = "same-origin"
    return reply
