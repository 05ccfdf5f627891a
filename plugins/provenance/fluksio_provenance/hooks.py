"""The hook that this plugin declares. Implement it with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from fluksio_core.engine import Engine


@hookspec(firstresult=True)
def run_dependencies(engine: Engine, run_id: str) -> dict[str, list[Any]] | None:
    """What the nodes that a run executed were seen to use, by node name. Asked for reports.

    Each is a kind, a name and a state, as docs/cache.md lists them. The first answer wins.
    """
