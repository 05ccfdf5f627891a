"""Overrides: a run's parameter `<node>.<setting>` replaces that setting for the run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.flows.model import Flow
    from fluksio_core.runs.calls import ActiveRun


class Plugin:
    @hookimpl(tryfirst=True)  # another plugin may submit as it starts
    def engine_started(self, engine: Engine) -> None:
        from fluksio_overrides.overriding import Overrides

        self._overrides = Overrides(engine)

    @hookimpl(trylast=True)
    def accept_param(self, flow: Flow, name: str, value: Any) -> bool | None:
        if "." not in name:
            return None
        self._overrides.check(flow, name, value)
        return True

    @hookimpl
    def run_starting(self, run: ActiveRun) -> None:
        if len(run.params) > len(run.flow.inputs):
            run.flow = self._overrides.apply(run.flow, run.params)

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_overrides.routes import add_routes

        add_routes(blueprint, engine, lambda: self._overrides)
