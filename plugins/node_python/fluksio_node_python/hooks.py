"""The hooks that this plugin declares. Implement them with `hookimpl(optionalhook=True)`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fluksio_core.hooks import hookspec

if TYPE_CHECKING:
    from fluksio_core.encoding import Json
    from fluksio_core.runs.calls import NodeCall


@hookspec
def runner_extensions() -> list[str] | None:
    """The names of modules to send to every runner. Asked once as the engine opens."""


@hookspec
def runner_busy(call: NodeCall, pid: int) -> None:
    """A call has lasted half a second in this process. Raising fails the node.

    On a worker it is called only if an extension has sent the frame `process` with its `pid`.
    """


@hookspec
def artifact_moved(call: NodeCall, request: Json) -> None:
    """An extension's `save` or `load` that names a `plugin` is done. The run does not list it.

    All that the node emitted before has been taken. The runner waits for a second `moved`, which
    has the message of a `FluksioError` that is raised here as its `error`.
    """
