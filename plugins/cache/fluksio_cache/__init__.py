"""The stage cache: a node whose fingerprint and dependencies are unchanged is not executed."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Placement, Restored, Tables
    from fluksio_core.runs.calls import NodeCall
    from fluksio_core.store.database import Transaction


class Plugin:
    @hookimpl
    def tables(self) -> Tables:
        from fluksio_cache.entries import TABLES

        return TABLES

    @hookimpl(optionalhook=True)
    def runner_extensions(self) -> list[str]:
        names = ("stamps", "importing", "observing", "native", "isolating", "sharing")
        return [f"{__name__}.extensions.{name}" for name in names]

    @hookimpl
    def engine_started(self, engine: Engine) -> None:
        from fluksio_cache.cache import Cache

        self._cache = Cache(engine)

    @hookimpl
    def restore_node(self, call: NodeCall) -> Restored | None:
        return self._cache.restore(call)

    @hookimpl
    def node_starting(self, call: NodeCall, placement: Placement) -> None:
        self._cache.begin(call, placement)

    @hookimpl
    def node_finished(self, call: NodeCall) -> None:
        self._cache.record(call)

    @hookimpl(optionalhook=True)
    def run_dependencies(self, engine: Engine, run_id: str) -> dict[str, list[Any]]:
        from fluksio_cache.entries import OF_RUN

        rows = engine.database.all(OF_RUN, run=run_id)
        return {row["node"]: json.loads(row["dependencies"]) for row in rows}

    @hookimpl(optionalhook=True)
    def kept_dependencies(self, tx: Transaction, run_id: str, node: str, key: str) -> Json | None:
        from fluksio_cache.entries import OF_EXECUTION

        return tx.one(OF_EXECUTION, run=run_id, node=node, key=key)

    @hookimpl(optionalhook=True)
    def dependencies_changed(self, call: NodeCall, kept: Json) -> str:
        return self._cache.change_since(call, kept)
