"""The hooks that this plugin declares. Implement them with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine


@hookspec
def web_routes(engine: Engine, blueprint: Any) -> None:
    """Add routes to a flask-smorest blueprint at /api/v1, and sockets with `blueprint.socket`.

    All of them need a token: a viewer's to read, and otherwise a member's, unless they are marked
    with `blueprint.needs(role)`. A route may return a dict or a list, or raise a `FluksioError`.
    """


@hookspec
def web_flow_details(name: str) -> Json | None:
    """Fields that replace or add to those with which the API describes a flow."""


@hookspec
def web_snapshot(flow: str) -> Json | None:
    """The values with which the flow socket opens, by message: of one flow, or with "" of all."""
