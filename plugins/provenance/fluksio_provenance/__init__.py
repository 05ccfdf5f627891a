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
    from fluksio_provenance.claims import Claims
    from fluksio_provenance.lineage import Lineage
    from fluksio_provenance.sweeping import Sweeper


class Plugin:
    _claims: Claims | None = None
    _lineage: Lineage | None = None
    _sweeper: Sweeper | None = None

    @hookimpl
    def add_hooks(self, manager: pluggy.PluginManager) -> None:
        manager.add_hookspecs(hooks)

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_provenance.verbs import VERBS

        return VERBS

    @hookimpl
    def tables(self) -> Tables:
        from fluksio_provenance.tables import TABLES

        return TABLES

    @hookimpl(optionalhook=True)
    def runner_extensions(self) -> list[str]:
        return [f"{__name__}.installed"]

    @hookimpl(tryfirst=True)  # other plugins may execute nodes as they start
    def engine_started(self, engine: Engine) -> None:
        from fluksio_provenance.claims import Claims
        from fluksio_provenance.recording import Recording
        from fluksio_provenance.sweeping import Sweeper

        self._claims = Claims(engine)
        self._sweeper = Sweeper(engine, self._claims)
        self._recording = Recording(engine.database)

    @hookimpl
    def engine_stopped(self) -> None:
        for worker in (self._lineage, self._sweeper):
            if worker:
                worker.stop()

    @hookimpl
    def artifact_claimed(self, digest: str, new: bool) -> None:
        if self._claims:  # a backup opens an engine, and never starts it
            self._claims.claim(digest, new=new)

    @hookimpl
    def artifact_discarded(self, digest: str) -> None:
        if self._sweeper:
            self._sweeper.add(digest)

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
