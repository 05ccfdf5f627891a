"""The `python` node kind: frozen code, executed in warm runners."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

from fluksio_core.hooks import hookimpl
from fluksio_node_python import hooks

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import NodeKind, Tables


class Plugin:
    @hookimpl
    def add_hooks(self, manager: pluggy.PluginManager) -> None:
        manager.add_hookspecs(hooks)

    @hookimpl
    def tables(self) -> Tables:
        from fluksio_node_python.code_store import TABLES

        return TABLES

    @hookimpl
    def node_kinds(self, engine: Engine) -> list[NodeKind]:
        from fluksio_node_python.kind import PythonKind

        self._kind = PythonKind(engine)
        return [self._kind]

    @hookimpl
    def engine_started(self, engine: Engine) -> None:
        if engine.settings.executes != "none":
            self._kind.pools.start()

    @hookimpl
    def engine_stopped(self) -> None:
        self._kind.pools.close()

    @hookimpl(optionalhook=True)
    def web_routes(self, blueprint: Any) -> None:
        from fluksio_node_python.routes import add_routes

        add_routes(blueprint, self._kind.code)
