"""The hooks that this plugin declares. Implement them with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from collections.abc import Iterable

    from sqlalchemy import Select

    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine


@hookspec(firstresult=True)
def run_dependencies(engine: Engine, run_id: str) -> dict[str, list[Any]] | None:
    """What the nodes that a run executed were seen to use, by node name. Asked for reports.

    Each is a kind, a name and a state, as docs/cache.md lists them. The first answer wins.
    """


@hookspec
def kept_artifacts(engine: Engine, runs: Select[Any]) -> Iterable[Json] | None:
    """For lineage, the artifacts that you keep for the finished runs whose ids `runs` selects.

    Each has a `run_id`, a `digest`, whether the run `made` it, a `role`, a `node` and a `name`.
    """
