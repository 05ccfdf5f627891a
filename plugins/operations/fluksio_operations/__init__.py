"""For operators: the health report, Prometheus metrics, backup and restore."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Verb


@hookimpl
def cli_verbs() -> list[Verb]:
    from fluksio_operations.verbs import VERBS

    return VERBS


@hookimpl(optionalhook=True)
def web_routes(engine: Engine, blueprint: Any) -> None:
    from fluksio_operations.routes import add_routes

    add_routes(blueprint, engine)
