"""Signing a browser in and out, and the named tokens that admins hand out."""

from flask import Response, g, jsonify, request
from marshmallow import fields, validate
from werkzeug.exceptions import Unauthorized

from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, NotFound
from fluksio_core.flows.schema import StrictSchema
from fluksio_core.store.database import Row
from fluksio_web.access import cookie_name, csrf_token, require_own_origin
from fluksio_web.api_tokens import LIFETIMES, ROLES, ApiTokens
from fluksio_web.blueprint import ApiBlueprint

is_token_name = validate.Regexp(
    r"\w[\w.@-]{0,63}\Z", error="Use up to 64 letters, digits and _.@-, starting with no sign."
)


class SignInSchema(StrictSchema):
    token = fields.String(required=True, metadata={"description": "A token, or a link's code."})


class TokenSchema(StrictSchema):
    name = fields.String(required=True, validate=is_token_name)
    role = fields.String(load_default="member", validate=validate.OneOf(ROLES))


class LinkSchema(StrictSchema):
    name = fields.String(load_default=None, validate=is_token_name)


def _signed_in(token: Row, session: str) -> Response:
    reply = jsonify(name=token["name"], role=token["role"], csrf=session and csrf_token(session))
    reply.cache_control.no_store = True
    return reply


def add_routes(blueprint: ApiBlueprint, tokens: ApiTokens) -> None:
    def named(name: str) -> Row:
        if token := tokens.named(name):
            return token
        raise NotFound(f"There is no token '{name}'. `fluksio tokens` lists them.")

    @blueprint.post("/session")
    @blueprint.arguments(SignInSchema)
    @blueprint.doc(security=[])
    def sign_in(body: Json) -> Response:
        """Trade a token, or a link's code, for a cookie."""
        if request.origin:  # or another site could sign the browser in as someone else
            require_own_origin(request)
        secret = body["token"].strip()
        token = tokens.find(secret) or tokens.behind_pass("link", secret)
        if token is None:
            raise Unauthorized(
                "The token is not valid, or the link has expired. "
                "`fluksio tokens link` prints a new link."
            )
        session = tokens.issue_pass("session", token)
        reply = _signed_in(token, session)
        reply.set_cookie(
            cookie_name(request),
            session,
            max_age=LIFETIMES["session"],
            httponly=True,
            samesite="Strict",
            secure=request.is_secure or (request.origin or "").startswith("https:"),
        )
        return reply

    @blueprint.get("/session")
    def get_session() -> Response:
        """Who is asking, and the value for X-CSRF-Token."""
        return _signed_in(g.token, g.session)

    @blueprint.delete("/session")
    @blueprint.needs("viewer")
    def sign_out() -> Response:
        """End this browser's session."""
        tokens.end_pass(g.session)
        reply = jsonify(message="Signed out.")
        reply.delete_cookie(cookie_name(request))
        return reply

    @blueprint.get("/tokens")
    @blueprint.needs("admin")
    def list_api_tokens() -> list[Json]:
        """The tokens' names and roles."""
        return tokens.listing()

    @blueprint.post("/tokens")
    @blueprint.needs("admin")
    @blueprint.arguments(TokenSchema)
    def mint_api_token(body: Json) -> Json:
        """Mint a token. It is shown this once."""
        if tokens.named(body["name"]):
            raise Conflict(f"There is a token '{body['name']}'. Revoke it, or use another name.")
        return body | {"token": tokens.mint(**body)}

    @blueprint.post("/sign-in-links")
    @blueprint.needs("admin")
    @blueprint.arguments(LinkSchema)
    def make_link(body: Json) -> Json:
        """A path that signs a browser in for a while: as the named token, or as the caller."""
        token = named(body["name"]) if body["name"] else g.token
        link = {"path": tokens.sign_in_path(token), "expires_in": LIFETIMES["link"]}
        return {"name": token["name"], "role": token["role"]} | link

    @blueprint.delete("/tokens/<name>")
    @blueprint.needs("admin")
    def revoke_api_token(name: str) -> Json:
        """Revoke a token, with its sessions and links."""
        named(name)
        admins = {token["name"] for token in tokens.listing() if token["role"] == "admin"}
        if admins == {name}:
            raise Conflict(f"'{name}' is the last admin token. Mint another before revoking it.")
        tokens.revoke(name)
        return {"message": f"Revoked the token '{name}'."}
