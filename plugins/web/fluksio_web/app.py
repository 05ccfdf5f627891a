"""The Flask app: every plugin's routes behind one token check and one error shape."""

import logging
from importlib.metadata import version

from flask import Flask, Response, g, jsonify, request
from flask_smorest import Api
from werkzeug.exceptions import BadRequest, HTTPException, NotFound, Unauthorized

from fluksio_core.engine import Engine
from fluksio_core.errors import FluksioError
from fluksio_core.tokens import Tokens
from fluksio_web.blueprint import ApiBlueprint
from fluksio_web.replies import Replies

log = logging.getLogger(__name__)
PREFIX = "/api/v1"


def create_app(engine: Engine, tokens: Tokens) -> Flask:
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
    blueprint = ApiBlueprint("api", __name__, url_prefix=PREFIX)

    @blueprint.get("/utils/health-check")
    @blueprint.doc(security=[])
    def health_check() -> Response:
        """Whether the engine answers."""
        return jsonify(True)

    @blueprint.get("/openapi.json")
    def openapi() -> Response:
        """This document."""
        return jsonify(api.spec.to_dict())

    @app.before_request
    def authenticate() -> None:
        current = request._get_current_object()  # type: ignore[attr-defined]
        rule = current.url_rule
        if rule and rule.endpoint == "api.health_check":
            return
        scheme, _, token = current.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            # A browser cannot set a header on a socket.
            token = current.args.get("token", "") if rule and rule.websocket else ""
        guard = rule and blueprint.guards.get(rule.endpoint)
        g.actor = (guard and guard(token.strip())) or tokens.holder(token.strip())
        if g.actor is None:
            raise Unauthorized(
                f"{'The token is not valid' if token else 'A token is needed'}. Send the one in "
                "the engine's client.json as `Authorization: Bearer <token>`."
            )
        if "\0" in current.path or b"%00" in current.query_string:
            raise BadRequest("The address holds a NUL character. Remove it.")

    engine.hook.web_routes(engine=engine, blueprint=blueprint)
    api.register_blueprint(blueprint)
    app.register_error_handler(HTTPException, _answer_error)
    app.register_error_handler(Exception, _answer_error)
    return app


def _answer_error(error: Exception) -> Response:
    status, detail = 500, "The engine failed on this request. Its log has the traceback."
    if isinstance(error, FluksioError):
        status, detail = error.status, str(error)
    elif isinstance(error, NotFound):
        status, detail = 404, f"There is no route {request.path}. {PREFIX}/openapi.json lists them."
    elif isinstance(error, HTTPException):
        status, detail = error.code or 500, error.description or error.name
    else:
        log.error("%s %s failed", request.method, request.path, exc_info=error)
    reply = jsonify({"detail": detail})
    reply.status_code = status
    if status == 401:
        reply.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, HTTPException):  # such as Allow and Content-Range
        reply.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return reply
