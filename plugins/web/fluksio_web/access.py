"""Decides who is asking, by token or by cookie, and whether their role allows the route."""

import hmac
import time
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

from flask import Flask, Request, Response, after_this_request, g, request
from werkzeug.exceptions import BadRequest, Forbidden, Unauthorized

from fluksio_core.store.database import Row
from fluksio_core.tokens import hash_token
from fluksio_web.api_tokens import ROLES, ApiTokens
from fluksio_web.throttle import Guesses, Sockets

GUARDED_PATHS = ("/api/", "/hooks/")
READING = ("GET", "HEAD", "OPTIONS")
RECHECK_SECONDS = 2.0


def _public_host(asked: Request) -> str:
    # Another site's page cannot add this header, so it needs no list of trusted proxies.
    return (asked.headers.get("X-Forwarded-Host") or asked.host).partition(",")[0].strip().lower()


def cookie_name(asked: Request) -> str:
    """Browsers share cookies among the ports of a host, so each port has a name of its own."""
    port = _public_host(asked).rpartition(":")[2]
    return f"fluksio_{port}" if port.isascii() and port.isdigit() else "fluksio"


def csrf_token(session: str) -> str:
    return hash_token(f"csrf:{session}")


def require_own_origin(asked: Request) -> None:
    try:
        own = urlsplit(asked.origin or "").netloc.lower() == _public_host(asked)
    except ValueError:
        own = False
    if not own:
        raise Forbidden(
            "The request's Origin is not this engine. Open the engine's own page; behind a "
            "proxy, pass the public host on as Host or X-Forwarded-Host."
        )


def admission() -> Callable[[], bool]:
    """For a reply that lasts: says whether the token or session that opened it still stands."""
    identify, due = g.identify, time.monotonic() + RECHECK_SECONDS

    def stands() -> bool:
        nonlocal due
        if time.monotonic() < due:
            return True
        due = time.monotonic() + RECHECK_SECONDS
        return identify() is not None

    return stands


def _on_close(give_back: Callable[[], None], reply: Response) -> Response:
    # A socket's view returns once it has closed; a stream's returns before it begins.
    if reply.is_streamed:
        reply.call_on_close(give_back)
    else:
        give_back()
    return reply


class Gate:
    """Sets `g.actor`, and for one of our tokens `g.token` and `g.session`; or refuses."""

    def __init__(self, app: Flask, tokens: ApiTokens) -> None:
        self._views, self._tokens = app.view_functions, tokens
        self._sockets, self._guesses = Sockets(), Guesses()

    def check(self) -> None:
        asked = request._get_current_object()  # type: ignore[attr-defined]
        endpoint = asked.url_rule.endpoint if asked.url_rule else ""
        guarded = endpoint.startswith("api.") or asked.path.startswith(GUARDED_PATHS)
        if endpoint == "api.sign_in" or endpoint.startswith("webhooks."):
            self._guesses.check()
            after_this_request(self._guesses.note)
        elif guarded and endpoint != "api.health_check":
            view = self._views.get(endpoint)
            self._admit(asked, view)
            if getattr(view, "lasting", False) or (view and asked.url_rule.websocket):
                after_this_request(partial(_on_close, self._sockets.take()))
        if "\0" in asked.path or b"%00" in asked.query_string:
            raise BadRequest("The address holds a NUL character. Remove it.")

    def _admit(self, asked: Request, view: object) -> None:
        socket = bool(asked.url_rule and asked.url_rule.websocket)
        scheme, _, token = asked.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            # A browser cannot set a header on a socket.
            token = asked.args.get("token", "") if socket else ""
        token = token.strip()
        guard = getattr(view, "guard", None)
        if guard and (actor := guard(token)):
            g.actor = actor
            return
        holder = self._identify(asked, token, socket)
        reading = asked.method in READING
        role = getattr(view, "role", None) or ("viewer" if reading or not view else "member")
        if ROLES.index(holder["role"]) < ROLES.index(role):
            raise Forbidden(
                f"This needs the role {role}, and the token '{holder['name']}' has the role "
                f"{holder['role']}. Ask an admin for another token."
            )
        g.token, g.actor = holder, holder["name"]

    def _identify(self, asked: Request, token: str, socket: bool) -> Row:
        session = "" if token else asked.cookies.get(cookie_name(asked), "")
        if session:
            identify = partial(self._tokens.behind_pass, "session", session)
        else:
            identify = partial(self._tokens.find, token)
        g.session, g.identify = session, identify
        holder = identify()
        if holder is None and session:
            raise Unauthorized("The session has ended. Sign in again.")
        if holder is None:
            raise Unauthorized(
                f"{'The token is not valid' if token else 'A token is needed'}. Send the one in "
                "the engine's client.json as `Authorization: Bearer <token>`."
            )
        if session and socket:
            require_own_origin(asked)
        elif session and asked.method not in READING:
            sent = asked.headers.get("X-CSRF-Token", "").encode()
            if not hmac.compare_digest(sent, csrf_token(session).encode()):
                raise Forbidden("X-CSRF-Token is missing or not this session's. Reload the page.")
        return holder
