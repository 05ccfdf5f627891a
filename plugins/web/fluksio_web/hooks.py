"""The hooks that this plugin declares. Implement them with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from collections.abc import Sequence

    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine
    from fluksio_core.runs.submissions import Alongside


class Queries(Protocol):
    """Filters, and the names, tags and notes of runs. A wrong one of either raises `Invalid`."""

    def matching(self, where: str) -> set[str]:
        """The ids of the runs that match."""

    def page(
        self,
        where: str | None,
        selectors: Json,
        sort: str = "created_at",
        order: str = "desc",
        limit: int | None = None,
        offset: int = 0,
        expect: int | None = None,
    ) -> list[str]:
        """The same in an order, and narrowed by the history's `FILTERS`.

        Raises `Conflict` if a number of runs is expected, and another is found.
        """

    def annotate(self, runs: Sequence[Json], *, new: bool = False) -> None:
        """Give each run its `name`, `tags` and `note`. `new` says that none can have any yet."""

    def alongside(self, given: Json) -> Alongside:
        """What stores some of those three with new runs."""

    def changed(self, count: int) -> None:
        """Hear, before the answer is sent, that so many runs were added, ended or deleted."""


@hookspec
def web_routes(engine: Engine, blueprint: Any) -> None:
    """Add routes to a flask-smorest blueprint at /api/v1, and sockets with `blueprint.socket`.

    All of them need a token: a viewer's to read, and otherwise a member's, unless they are marked
    with `blueprint.needs(role)`. A route may return a dict or a list, or raise a `FluksioError`.
    """


@hookspec
def web_flow_details(name: str) -> Json | None:
    """Fields that replace or add to those with which the API describes a flow."""


@hookspec
def web_snapshot(flow: str) -> Json | None:
    """The values with which the flow socket opens, by message: of one flow, or with "" of all."""


@hookspec(firstresult=True)
def web_queries(engine: Engine) -> Queries | None:
    """What answers `where` and keeps names, tags and notes. With no answer those are refused."""
