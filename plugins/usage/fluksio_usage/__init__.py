"""Samples the CPU, memory and GPU use of nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Placement, Tables, Verb
    from fluksio_core.runs.calls import NodeCall
    from fluksio_usage.sampler import Sampler


class Plugin:
    def __init__(self) -> None:
        self._placements: dict[NodeCall, Placement] = {}
        self._samplers: dict[NodeCall, Sampler] = {}

    @hookimpl
    def tables(self) -> Tables:
        from fluksio_usage.tables import TABLES

        return TABLES

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_usage.verb import USAGE

        return [USAGE]

    @hookimpl(optionalhook=True)
    def runner_extensions(self) -> list[str]:
        return [f"{__name__}.extensions.identifying"]

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_usage.tables import of_run

        def get_usage(run: str) -> list[dict[str, Any]]:
            """The CPU, memory and GPU use of each node that ran long enough to be sampled."""
            return of_run(engine.database, engine.history.row(run)["id"])

        blueprint.get("/runs/<run>/usage")(get_usage)

    @hookimpl
    def node_starting(self, call: NodeCall, placement: Placement) -> None:
        self._placements[call] = placement
        if placement.machine:
            call.handed["usage"] = True

    @hookimpl(optionalhook=True)
    def runner_busy(self, call: NodeCall, pid: int) -> None:
        if placement := self._placements.get(call):
            from fluksio_usage.sampler import Sampler

            self._stop(call)  # a call that needs a fresh process is busy twice
            self._samplers[call] = Sampler(call, placement, pid)

    @hookimpl(tryfirst=True)
    def node_finished(self, call: NodeCall) -> None:
        self._placements.pop(call, None)
        self._stop(call)

    def _stop(self, call: NodeCall) -> None:
        if sampler := self._samplers.pop(call, None):
            sampler.stop()
