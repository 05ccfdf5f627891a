"""Live flows: activating them, passing their messages, and the built-in kinds of node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import NodeKind, Tables


class Plugin:
    @hookimpl
    def tables(self) -> Tables:
        from fluksio_live.tables import TABLES

        return TABLES

    @hookimpl(optionalhook=True)
    def runner_extensions(self) -> list[str]:
        return [f"{__name__}.extensions.speaking"]

    @hookimpl
    def node_kinds(self, engine: Engine) -> list[NodeKind]:
        from fluksio_live.kinds import http, inject, mqtt, run
        from fluksio_live.service import Live

        self._live = Live(engine)
        return [inject.Inject(), http.Webhook(), mqtt.Mqtt(), run.Submit()]

    @hookimpl
    def engine_started(self) -> None:
        self._live.hosting.start()

    @hookimpl
    def flow_changed(self, name: str) -> None:
        self._live.follow_catalog(name)

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_live.routes import add_routes

        add_routes(blueprint, engine, self._live)

    @hookimpl(optionalhook=True)
    def web_flow_details(self, name: str) -> Json:
        standing = self._live.register.find(name)
        return {"enabled": standing.enabled} if standing else {}

    @hookimpl(optionalhook=True)
    def web_snapshot(self, flow: str) -> Json:
        return self._live.snapshot(flow)
