"""The hooks that this plugin declares. Implement them with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from fluksio_core.encoding import Json
    from fluksio_core.runs.calls import NodeCall
    from fluksio_core.store.database import Transaction


@hookspec(firstresult=True)
def kept_emissions(
    tx: Transaction, run_id: str, node: str, message: str
) -> list[tuple[float, Any]] | None:
    """The time and value of each step, if you keep what a node emitted on a message.

    Asked as the run is resumed. Those that the new run takes over come again by `node_emitted`.
    """


@hookspec(firstresult=True)
def kept_dependencies(tx: Transaction, run_id: str, node: str, key: str) -> Json | None:
    """What an execution with this cache key was seen to use, in a form of your own.

    Asked as a run that has its result is resumed. The answer outlasts that run.
    """


@hookspec(firstresult=True)
def dependencies_changed(call: NodeCall, kept: Json) -> str | None:
    """What has changed since `kept_dependencies`, or "". If anything has, the node executes."""
