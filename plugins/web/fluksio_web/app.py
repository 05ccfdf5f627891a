"""The Flask app: every plugin's routes behind one token check and one error shape."""

import logging
from functools import partial
from importlib.metadata import version

from flask import Flask, Response, jsonify, request
from flask_smorest import Api
from werkzeug.exceptions import HTTPException, NotFound

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError, Unavailable
from fluksio_core.plugins import blaming, describe
from fluksio_web.access import Gate
from fluksio_web.api_tokens import ApiTokens
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.pages import add_pages
from fluksio_web.queries import queries_of
from fluksio_web.replies import Replies
from fluksio_web.routes import tokens as token_routes

log = logging.getLogger(__name__)
PREFIX = "/api/v1"


def create_app(engine: Engine, tokens: ApiTokens) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.json = Replies(app)
    app.url_map.strict_slashes = False
    app.config.update(
        API_TITLE="Fluksio",
        API_VERSION=version("fluksio-core"),
        OPENAPI_VERSION="3.1.0",
        API_SPEC_OPTIONS={"security": [{"token": []}]},
        SOCK_SERVER_OPTIONS={"ping_interval": 25, "max_message_size": 1 << 20},
    )
    api = Api(app)
    api.spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    blueprint = ApiBlueprint(PREFIX, queries_of(engine))

    @blueprint.get("/utils/health-check")
    @blueprint.doc(security=[])
    def health_check() -> Response:
        """`true`, or 503 while the database or the broker does not answer."""
        health = engine.fleet.health()
        for part in ("database", "broker"):
            if not health[part]:
                raise Unavailable(f"The {part} does not answer.")
        return jsonify(True)

    @blueprint.get("/plugins")
    def list_plugins() -> list[Json]:
        """The installed plugins: whether each is loaded, and the hooks that it implements."""
        return describe(engine.plugins)

    @blueprint.get("/openapi.json")
    def openapi() -> Response:
        """This document."""
        return jsonify(api.spec.to_dict())

    app.before_request(Gate(app, tokens).check)
    token_routes.add_routes(blueprint, tokens)
    with blaming(engine.plugins):
        engine.hook.web_routes(engine=engine, blueprint=blueprint)
    api.register_blueprint(blueprint)
    app.register_blueprint(blueprint.webhooks)
    add_pages(app)
    for kind in (HTTPException, Exception):
        app.register_error_handler(kind, partial(_answer_error, engine))
    return app


def _answer_error(engine: Engine, error: Exception) -> Response:
    status, detail = 500, "The engine failed on this request. Its log has the traceback."
    if isinstance(error, FluksioError):
        status, detail = error.status, str(error)
    elif isinstance(error, NotFound):
        status, detail = 404, f"There is no route {request.path}. {PREFIX}/openapi.json lists them."
    elif isinstance(error, HTTPException):
        status, detail = error.code or 500, error.description or error.name
    elif isinstance(error, ConnectionError) and request.url_rule and request.url_rule.websocket:
        status, detail = 400, "The client left during the handshake."
    elif engine.closed:  # its parts are going away under the request
        status, detail = 503, "The engine stopped before it could answer."
        log.debug(detail, exc_info=error)
    else:
        # A webhook's path holds its secret.
        path = request.url_rule if request.blueprint == "webhooks" else request.path
        log.error("%s %s failed", request.method, path, exc_info=error)
    reply = jsonify({"detail": detail})
    reply.status_code = status
    if status == 401:
        reply.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, HTTPException):  # such as Allow and Content-Range
        reply.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return reply
