"""Checkpoints that a node saves as it goes, and runs that resume from them."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pluggy

from fluksio_checkpoints import hooks
from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from sqlalchemy import Select

    from fluksio_checkpoints.progress import Progress
    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Restored, Tables, Verb
    from fluksio_core.runs.calls import NodeCall

NAME = "checkpoints"


class Plugin:
    def __init__(self) -> None:
        self._followed: dict[NodeCall, Progress] = {}
        """Only the calls that have inherited or saved something."""

    @hookimpl
    def add_hooks(self, manager: pluggy.PluginManager) -> None:
        manager.add_hookspecs(hooks)

    @hookimpl
    def tables(self) -> Tables:
        from fluksio_checkpoints.tables import TABLES

        return TABLES

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_checkpoints.verb import CHECKPOINTS

        return [CHECKPOINTS]

    @hookimpl(optionalhook=True)
    def runner_extensions(self) -> list[str]:
        return [f"{__name__}.extensions.{name}" for name in ("placing", "checkpointing")]

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_checkpoints.routes import add_routes

        add_routes(blueprint, engine)

    @hookimpl(optionalhook=True)
    def kept_artifacts(self, engine: Engine, runs: Select[Any]) -> Iterator[Json]:
        from fluksio_checkpoints.listing import made_and_used

        return made_and_used(engine.database, runs)

    # Around the cache, whose key and verdict tell whether finished work still holds.
    @hookimpl(wrapper=True)
    def restore_node(self, call: NodeCall) -> Generator[None, Restored | None, Restored | None]:
        if call.run.parent is None:
            return (yield)
        from fluksio_checkpoints.inheritance import Inheritance
        from fluksio_checkpoints.progress import Progress

        inheritance = Inheritance.of(call)
        if inheritance is None:
            return (yield)
        call.preferred_run = inheritance.finished_in
        progress = self._followed[call] = Progress(call, inheritance)
        return progress.restore((yield))

    @hookimpl
    def node_starting(self, call: NodeCall) -> None:
        progress = self._followed.get(call)
        call.handed[NAME] = progress and progress.offer()

    @hookimpl(optionalhook=True)
    def artifact_moved(self, call: NodeCall, request: Json) -> None:
        if request["plugin"] != NAME or NAME not in call.handed:
            return
        from fluksio_checkpoints.progress import Progress

        progress = self._followed[call] = self._followed.get(call) or Progress(call, None)
        if request["op"] == "save":
            call.handed[NAME] = request["reference"]  # so that a worker may load it back
            progress.save(request["reference"], request["steps"], request["doubt"])
        else:
            progress.resume()

    @hookimpl
    def node_emitted(self, call: NodeCall) -> None:
        if progress := self._followed.get(call):
            progress.catch_up()

    @hookimpl(tryfirst=True)
    def node_finished(self, call: NodeCall) -> None:
        if progress := self._followed.pop(call, None):
            progress.finish()
