"""The HTTP API, the flow socket, dashboards, and the tokens that guard them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

from fluksio_core.hooks import hookimpl
from fluksio_web import hooks

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Tables


@hookimpl
def add_hooks(manager: pluggy.PluginManager) -> None:
    manager.add_hookspecs(hooks)


@hookimpl
def tables() -> Tables:
    from fluksio_web.storage import TABLES

    return TABLES


@hookimpl(optionalhook=True)
def web_routes(engine: Engine, blueprint: Any) -> None:
    from fluksio_web.dashboards import routes as dashboards
    from fluksio_web.routes import (
        artifacts,
        bulk,
        events,
        exports,
        flows,
        kinds,
        metrics,
        runs,
        secrets,
        table,
    )

    of_runs = (runs, table, bulk, metrics, exports)
    for module in (flows, kinds, secrets, *of_runs, artifacts, events, dashboards):
        module.add_routes(blueprint, engine)
