"""The filter language, and the names, tags and notes of runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookimpl

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.interfaces import Tables, Verb
    from fluksio_query.queries import Queries


class Plugin:
    _queries: Queries | None = None

    @hookimpl
    def tables(self) -> Tables:
        from fluksio_query.tables import TABLES

        return TABLES

    @hookimpl
    def cli_verbs(self) -> list[Verb]:
        from fluksio_query.verb import ANNOTATE

        return [ANNOTATE]

    @hookimpl(optionalhook=True)
    def web_queries(self, engine: Engine) -> Queries:
        from fluksio_query.queries import Queries

        self._queries = self._queries or Queries(engine)
        return self._queries

    @hookimpl(optionalhook=True)
    def web_routes(self, engine: Engine, blueprint: Any) -> None:
        from fluksio_query.routes import add_routes

        add_routes(blueprint, engine, self.web_queries(engine))

    @hookimpl
    def engine_started(self, engine: Engine) -> None:
        # An engine for one command that asks nothing would only be slowed down.
        if self._queries and engine.settings.executes != "own":
            self._queries.index.keep_up(engine.transport)

    @hookimpl
    def engine_stopped(self) -> None:
        if self._queries:
            self._queries.index.stop()
