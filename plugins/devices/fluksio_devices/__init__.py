"""Devices: workers that dial in, the labels that they carry, and GPUs as slots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.flows.model import Flow
    from fluksio_core.interfaces import Machine, Placement, Tables, Verb
    from fluksio_core.runs.calls import NodeCall


class Plugin:
    @hookimpl
    def tables(self) -> Tables:
        from fluksio_devices.tokens import TABLES

        return TABLES

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_devices.verb import WORKERS

        return [WORKERS]

    @hookimpl
    def engine_started(self, engine: Engine) -> None:
        from fluksio_devices.roster import Roster
        from fluksio_devices.routing import Router

        self.roster = Roster(engine)
        self._router = Router(engine, self.roster)

    @hookimpl
    def engine_stopped(self) -> None:
        if hasattr(self, "roster"):
            self.roster.close()

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_devices.routes import add_routes

        add_routes(blueprint, engine, lambda: self.roster)

    @hookimpl(trylast=True)
    def can_route(self) -> bool:
        return True

    @hookimpl(trylast=True)
    def hold_run(self, flow: Flow, run_id: str | None) -> str | None:
        return self._router.hold(flow, run_id)

    @hookimpl
    def run_left(self, run_id: str) -> None:
        self._router.forget(run_id)

    @hookimpl(trylast=True)
    def locate_node(self, call: NodeCall) -> list[Machine] | None:
        return self._router.locate(call)

    @hookimpl(trylast=True)
    def route_node(self, call: NodeCall) -> Placement | None:
        return self._router.route(call) if call.node.routed else None

    @hookimpl
    def node_waiting(self, call: NodeCall) -> None:
        if call.node.routed:
            self._router.stand_aside(call.run.id)

    @hookimpl
    def node_finished(self, call: NodeCall) -> None:
        if call.node.routed:
            self._router.forget(call.run.id)
