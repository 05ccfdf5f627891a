"""Images that a node emits, kept by step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from collections.abc import Iterator

    from sqlalchemy import Select

    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine
    from fluksio_core.flows.model import Port
    from fluksio_core.interfaces import Tables, Verb
    from fluksio_core.runs.calls import NodeCall
    from fluksio_core.store.database import Transaction

MOST_LISTED = 100


class Plugin:
    def __init__(self) -> None:
        self._emitted: dict[NodeCall, set[str]] = {}
        """The digests of the images of each node that has an `image` port."""

    @hookimpl
    def tables(self) -> Tables:
        from fluksio_images.tables import TABLES

        return TABLES

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_images.verb import IMAGES

        return [IMAGES]

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_images.routes import add_routes

        add_routes(blueprint, engine)

    @hookimpl
    def node_starting(self, call: NodeCall) -> None:
        if any(port.dtype == "image" for port in call.node.provides):
            self._emitted[call] = set()

    @hookimpl
    def node_emitted(
        self, call: NodeCall, port: Port, step: int, times: list[float], values: list[Any]
    ) -> None:
        if port.dtype == "image":
            from fluksio_images.album import keep

            keep(call.run, port.name, step, times, values)
            self._emitted.get(call, set()).update(value["digest"] for value in values)

    @hookimpl(optionalhook=True)
    def kept_emissions(
        self, tx: Transaction, run_id: str, node: str, message: str
    ) -> list[tuple[float, Any]] | None:
        from fluksio_images.album import Album

        album = Album(tx, run_id, node, message)
        return [(image["ts"], image["reference"]) for image in album.page(0, album.count)] or None

    @hookimpl(optionalhook=True)
    def kept_artifacts(self, engine: Engine, runs: Select[Any]) -> Iterator[Json]:
        from fluksio_images.album import emitted_in

        return emitted_in(engine.database, runs)

    @hookimpl
    def node_finished(self, call: NodeCall) -> None:
        """Leave all but the newest images out of the run's artifacts; they are listed by step."""
        if emitted := self._emitted.pop(call, None):
            only_saved = f"{call.node.name}/"
            names = [a["name"] for a in call.artifacts if a["digest"] in emitted]
            older = set([name for name in names if name.startswith(only_saved)][:-MOST_LISTED])
            call.artifacts = [a for a in call.artifacts if a["name"] not in older]
