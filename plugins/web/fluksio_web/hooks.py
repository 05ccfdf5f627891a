"""The hook that this plugin declares. Implement it with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from fluksio_core.engine import Engine


@hookspec
def web_routes(engine: Engine, blueprint: Any) -> None:
    """Add routes to a flask-smorest blueprint at /api/v1, and sockets with `blueprint.socket`.

    All of them need a token: a viewer's to read, and otherwise a member's, unless they are marked
    with `blueprint.needs(role)`. A route may return a dict or a list, or raise a `FluksioError`.
    """
