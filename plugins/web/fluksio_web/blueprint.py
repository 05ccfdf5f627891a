"""The blueprint that plugins add their routes to, and how it reads a request."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ClassVar, NoReturn, TypeVar

from flask import Blueprint as PlainBlueprint
from flask import Request
from flask_smorest import Blueprint
from flask_sock import Sock
from marshmallow import RAISE, ValidationError
from webargs.flaskparser import FlaskParser
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge
from wsproto.utilities import LocalProtocolError

from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid
from fluksio_core.flows.schema import explain
from fluksio_core.flows.values import too_deep
from fluksio_core.limits import MAX_MESSAGE, MAX_NESTING
from fluksio_web.api_tokens import ROLES
from fluksio_web.hooks import Queries
from fluksio_web.queries import ChosenRunsSchema

ENVELOPE_DEPTH = 8
View = TypeVar("View")
Decorating = Callable[..., Callable[[Callable[..., Any]], Callable[..., Any]]]
TOO_DEEP = f"The body is nested more than {MAX_NESTING} levels deep. Flatten it."


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen: set[str] = set()
        twice = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise Invalid(f"The body gives '{twice}' twice in one object. Keep one.")
    return found


def read_block(request: Request, size: int) -> bytes:
    try:
        return request.stream.read(size)
    except Exception:  # each server has errors of its own for this
        raise BadRequest("The body was cut off or garbled on its way. Send it again.") from None


def read_body(request: Request) -> dict[str, Any]:
    """The body as a JSON object, whatever its declared type: `curl -d` calls it a form."""
    declared = request.content_length or 0
    data = b"" if declared > MAX_MESSAGE else read_block(request, MAX_MESSAGE + 1)
    if max(len(data), declared) > MAX_MESSAGE:
        raise RequestEntityTooLarge(
            f"The body is over the limit of {MAX_MESSAGE >> 20} MiB (FLUKSIO_MAX_MESSAGE_MIB). "
            "Send large data as an artifact."
        )
    try:
        body = json.loads(data if data.strip() else "{}", object_pairs_hook=_unique_keys)
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None
    except RecursionError:
        raise Invalid(TOO_DEEP) from None
    if not isinstance(body, dict):
        raise Invalid(f"The body must be a JSON object, not a {type(body).__name__}.")
    if too_deep(body, MAX_NESTING + ENVELOPE_DEPTH):
        raise Invalid(TOO_DEEP)
    return body


class Parser(FlaskParser):
    DEFAULT_UNKNOWN_BY_LOCATION: ClassVar[dict[str, str | None]] = {"json": RAISE, "query": RAISE}  # type: ignore[misc]

    def load_json(self, req: Request, schema: Any) -> Any:
        return read_body(req)

    def load_querystring(self, req: Request, schema: Any) -> Any:
        """An empty value is no value, and a repeated name makes a comma-separated list."""
        given = ((name, ",".join(filter(None, values))) for name, values in req.args.lists())
        return {name: value for name, value in given if value}

    def handle_error(self, error: ValidationError, *arguments: Any, **options: Any) -> NoReturn:
        (messages,) = error.messages.values()  # type: ignore[union-attr]
        raise Invalid(explain(messages))


def _marking(**marks: Any) -> Callable[[View], View]:
    def mark(view: View) -> View:
        vars(view).update(marks)  # `functools.wraps` carries them through other decorators
        return view

    return mark


class ApiBlueprint(Blueprint):  # type: ignore[misc]
    ARGUMENTS_PARSER = Parser()
    # flask-smorest has no annotations of its own.
    get: Decorating
    put: Decorating
    post: Decorating
    delete: Decorating
    alt_response: Decorating
    doc: Decorating

    read_block = staticmethod(read_block)
    read_body = staticmethod(read_body)
    ChosenRunsSchema = ChosenRunsSchema

    def __init__(self, prefix: str, queries: Queries) -> None:
        super().__init__("api", __name__, url_prefix=prefix)
        self._queries = queries
        self.webhooks = PlainBlueprint("webhooks", __name__, url_prefix="/hooks")
        """Its routes take no token, so each must check a secret of its own."""

    def arguments(self, schema: Any, **options: Any) -> Callable[[View], Callable[..., Any]]:
        # Given a class, webargs would build a schema for each request.
        built = schema() if isinstance(schema, type) else schema
        return super().arguments(built, **options)  # type: ignore[no-any-return]

    def accepted(self, runs: list[Json], *, bare: bool = False) -> list[Json]:
        """New runs as the API shows them. `bare` says that none can have a name, tag or note."""
        self._queries.annotate(runs, new=bare)
        self._queries.changed(len(runs))
        return runs

    def needs(self, role: str) -> Callable[[View], View]:
        """The least role that a view admits, in place of viewer to read and member otherwise."""
        if role not in ROLES:
            raise ValueError(f"There is no role '{role}'. Use one of: {', '.join(ROLES)}.")
        return _marking(role=role)

    def admits(self, guard: Callable[[str], str | None]) -> Callable[[View], View]:
        """Open a view to other tokens. `guard` names their holder, or raises to shut all out."""
        return _marking(guard=guard)

    def lasting(self) -> Callable[[View], View]:
        """Have a view whose reply goes on for as long as its client likes count as a socket."""
        return _marking(lasting=True)

    def socket(self, path: str) -> Callable[[Callable[..., None]], None]:
        """Decorate a handler that takes a flask-sock connection."""

        def add(handler: Callable[..., None]) -> None:
            @wraps(handler)
            def closing(connection: Any, **arguments: Any) -> None:
                try:
                    handler(connection, **arguments)
                except (OSError, LocalProtocolError):
                    # A send fails so if the client is just leaving, which the reader then sees too.
                    connection.thread.join(1)
                    if connection.connected:
                        raise
                finally:
                    _close(connection)

            Sock().route(path, bp=self)(closing)

        return add


def _close(connection: Any) -> None:
    # The reader thread must be done before gunicorn closes the socket, or the peer sees 1006.
    with suppress(Exception):
        connection.close()
    connection.thread.join(1)
    with suppress(OSError):
        connection.sock.shutdown(socket.SHUT_RDWR)
    connection.thread.join()
