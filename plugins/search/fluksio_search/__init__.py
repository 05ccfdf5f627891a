"""Hyperparameter search on Optuna. Its trials are ordinary runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Tables, Verb
    from fluksio_core.runs.calls import NodeCall

CAUSE = "search"


class Plugin:
    @hookimpl
    def tables(self) -> Tables:
        from fluksio_search.tables import TABLES

        return TABLES

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_search.verbs import VERBS

        return VERBS

    @hookimpl
    def engine_started(self, engine: Engine) -> None:
        from fluksio_search.conductor import Conductor
        from fluksio_search.searches import Searches

        self.searches = Searches(engine)
        self._conductor = Conductor(engine, self.searches)

    @hookimpl
    def engine_stopped(self) -> None:
        if hasattr(self, "_conductor"):
            self._conductor.close()

    @hookimpl(tryfirst=True)
    def restore_node(self, call: NodeCall) -> None:
        if call.run.cause == CAUSE:
            from fluksio_search.pinning import note_snapshot

            note_snapshot(call)

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_search.routes import add_routes

        add_routes(blueprint, engine, lambda: self.searches)
