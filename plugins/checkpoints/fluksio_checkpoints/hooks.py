"""The hook that this plugin declares. Implement it with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from fluksio_core.store.database import Transaction


@hookspec(firstresult=True)
def kept_emissions(
    tx: Transaction, run_id: str, node: str, message: str
) -> list[tuple[float, Any]] | None:
    """The time and value of each step, if you keep what a node emitted on a message.

    Asked as the run is resumed. Those that the new run takes over come again by `node_emitted`.
    """
