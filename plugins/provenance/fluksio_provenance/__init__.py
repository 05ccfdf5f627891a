"""What a run was made of: reproducing and comparing it, lineage, and freeing space."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl
from fluksio_provenance import hooks

if TYPE_CHECKING:
    import pluggy

    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Placement, Tables, Verb
    from fluksio_core.runs.calls import NodeCall
    from fluksio_provenance.lineage import Lineage


class Plugin:
    _lineage: Lineage | None = None

    @hookimpl
    def add_hooks(self, manager: pluggy.PluginManager) -> None:
        manager.add_hookspecs(hooks)

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_provenance.verbs import VERBS

        return VERBS

    @hookimpl
    def tables(self) -> Tables:
        from fluksio_provenance.schema import TABLES

        return TABLES

    @hookimpl(optionalhook=True)
    def runner_extensions(self) -> list[str]:
        return [f"{__name__}.installed"]

    @hookimpl(tryfirst=True)  # other plugins may execute nodes as they start
    def engine_started(self, engine: Engine) -> None:
        from fluksio_provenance.claims import Claims
        from fluksio_provenance.recording import Recording

        engine.artifacts.claim = Claims(engine.database).claim
        self._recording = Recording(engine.database)

    @hookimpl
    def engine_stopped(self) -> None:
        if self._lineage:
            self._lineage.stop()

    @hookimpl
    def node_starting(self, call: NodeCall, placement: Placement) -> None:
        self._recording.begin(call, placement)

    @hookimpl
    def node_finished(self, call: NodeCall) -> None:
        self._recording.finish(call)

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_provenance.lineage import Lineage
        from fluksio_provenance.routes import add_routes

        self._lineage = Lineage(engine)
        self._lineage.start()
        add_routes(blueprint, engine, self._lineage)
