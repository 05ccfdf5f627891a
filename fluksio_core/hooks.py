"""Every hook of the core. A plugin implements the ones it needs, marked with `hookimpl`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from fluksio_core.encoding import Json
    from fluksio_core.engine import Engine
    from fluksio_core.flows.model import Flow, Node, Port
    from fluksio_core.interfaces import (
        ArtifactStore,
        Machine,
        NodeKind,
        Placement,
        Restored,
        Tables,
        Transport,
        Verb,
    )
    from fluksio_core.runs.calls import ActiveRun, NodeCall
    from fluksio_core.settings import Settings

hookspec = pluggy.HookspecMarker("fluksio")
hookimpl = pluggy.HookimplMarker("fluksio")


@hookspec
def add_hooks(manager: pluggy.PluginManager) -> None:
    """Declare hooks of your own with `manager.add_hookspecs`. Called once all are loaded."""


@hookspec
def cli_verbs() -> list[Verb] | None:
    """Commands to add. Asked, with no engine, only for help or a verb that is not built in."""


@hookspec
def tables() -> Tables | None:
    """Tables to create or migrate before the engine opens. Raising stops it from opening."""


@hookspec(firstresult=True)
def transport(settings: Settings) -> Transport | None:
    """The transport for these settings. The first answer wins; with none it is in-process."""


@hookspec(firstresult=True)
def artifact_store(settings: Settings) -> ArtifactStore | None:
    """The store for `settings.artifacts`. Asked on first use; the first answer wins."""


@hookspec
def artifact_claimed(engine: Engine, digest: str, new: bool) -> None:
    """An artifact is about to be saved or referred to. Once you return, do not free it.

    It is `new` if the store lacks it. Of a new one that is small you hear nothing.
    """


@hookspec
def artifact_discarded(engine: Engine, digest: str) -> None:
    """Whoever saved an artifact needs it no more. Others may: see `artifact_claimed`."""


@hookspec
def node_kinds(engine: Engine) -> list[NodeKind] | None:
    """Kinds of node to add. Asked once as the engine opens; two of one name stop it."""


@hookspec
def engine_started(engine: Engine) -> None:
    """The store is open, and no run has executed yet. Raising stops the engine."""


@hookspec
def engine_stopped(engine: Engine) -> None:
    """Every run has ended, and the store is still open. End your threads and processes."""


@hookspec
def flow_changed(name: str) -> None:
    """Another document of a flow was published, or it was deleted. Called where that was asked."""


@hookspec(firstresult=True)
def accept_param(flow: Flow, name: str, value: Any) -> bool | None:
    """Return True to take on a run's parameter that is no input. Raising refuses the run."""


@hookspec
def run_starting(run: ActiveRun) -> None:
    """A run is claimed, and no code is frozen yet. May replace `run.flow`; raising fails it."""


@hookspec(firstresult=True)
def can_route(node: Node) -> bool | None:
    """Return True to take on a node that needs a device or GPUs. If nobody does, it is refused."""


@hookspec(firstresult=True)
def hold_run(flow: Flow, run_id: str | None) -> str | None:
    """What a run of a flow with `routed` nodes must wait for, if anything. It then stays queued.

    Call `engine.executor.reconsider()` when that may have changed. With no id, nothing starts.
    """


@hookspec
def run_left(run_id: str) -> None:
    """This executor is done with a run about which it asked `hold_run`."""


@hookspec(firstresult=True)
def locate_node(call: NodeCall) -> list[Machine] | None:
    """The machines that could execute a `routed` node, busy or not; None for this one. May wait."""


@hookspec(firstresult=True)
def route_node(call: NodeCall) -> Placement | None:
    """Choose where a node executes, waiting inside `call.waiting(reason)` if need be.

    The first answer wins; with none the node executes on this machine. Raising fails the node.
    """


@hookspec(firstresult=True)
def restore_node(call: NodeCall) -> Restored | None:
    """Asked before a node is routed. The first answer replaces executing; raising fails it."""


@hookspec
def node_waiting(call: NodeCall) -> None:
    """A node has begun to wait inside `call.waiting(reason)`. Raising fails it."""


@hookspec
def node_starting(call: NodeCall, placement: Placement) -> None:
    """A node has been routed, and is about to execute. Raising fails it."""


@hookspec
def node_emitted(
    call: NodeCall, port: Port, step: int, times: list[float], values: list[Any]
) -> None:
    """Values that fit their port were emitted, the first at `step`. Raising fails the node."""


@hookspec
def node_finished(call: NodeCall) -> None:
    """A node has its status and outputs, which are about to be stored. Raising fails it."""


@hookspec
def run_event(engine: Engine, event: Json) -> None:
    """Hear each event of the flow socket in the process that caused it. Raising is only logged."""
