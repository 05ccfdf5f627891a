"""Declares flows in Python. A decorated function stays an ordinary function."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CodeType, MethodType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

from fluksio.errors import SyncError

if TYPE_CHECKING:
    from fluksio.sdk.client import Client, RunHandle

Json = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])
DECLARATION = "__fluksio_node__"
_unused: dict[int, tuple[object, CodeType]] = {}
"""By identity, each node that no flow has yet, with the code that declared it."""


class Port:
    """A typed end of a message. `port` is the argument or the returned key, if not the name."""

    def __init__(
        self,
        name: str,
        dtype: str | type | None = None,
        *,
        port: str = "",
        stream: bool = False,
        initial: Any = None,
        item: str | type | None = None,
        interval: float = 0.0,
        trigger: bool = True,
    ) -> None:
        if getattr(dtype, "__origin__", None) is list:  # list[float]
            item = item or getattr(dtype, "__args__", [None])[0]
        self.name, self.dtype, self.item = name, _dtype(dtype), _dtype(item)
        self.port = port or name.rpartition(".")[2]
        self.stream, self.initial, self.interval, self.trigger = stream, initial, interval, trigger

    def __repr__(self) -> str:
        return f"Port({self.name!r}, {self.dtype!r})"


Ports = str | Port | Sequence[str | Port]


def _dtype(dtype: str | type | None) -> str | None:
    dtype = getattr(dtype, "__origin__", dtype)
    if isinstance(dtype, type):
        return "record" if dtype is dict else dtype.__name__
    return dtype


def _ports(ports: Ports) -> list[Json]:
    listed = [ports] if isinstance(ports, (str, Port)) else ports
    for port in listed:
        if not isinstance(port, (str, Port)):
            raise SyncError(f"A port is a name or a Port, not {port!r}.")
    return [dict(vars(Port(port) if isinstance(port, str) else port)) for port in listed]


@overload
def node(function: Function, /) -> Function: ...
@overload
def node(
    *,
    requires: Ports = (),
    provides: Ports = (),
    id: str = "",
    settings: Mapping[str, Any] | None = None,
    title: str = "",
    timeout: float | None = None,
    device: str | None = None,
    device_policy: str = "require",
    cache: bool = True,
    resources: Mapping[str, float] | None = None,
) -> Callable[[Function], Function]: ...
def node(
    function: Any = None,
    /,
    *,
    requires: Ports = (),
    provides: Ports = (),
    id: str = "",
    settings: Mapping[str, Any] | None = None,
    title: str = "",
    timeout: float | None = None,
    device: str | None = None,
    device_policy: str = "require",
    cache: bool = True,
    resources: Mapping[str, float] | None = None,
) -> Any:
    """Make a function a node. With one port in `provides` it returns the value, else a dict."""
    if function is not None and not callable(function):
        raise SyncError(f"@node takes its options by name, as in @node(requires={function!r}).")
    # Plain data, because it is pickled along with a function from a notebook.
    declaration = {
        "id": id,
        "title": title,
        "requires": _ports(requires),
        "provides": _ports(provides),
        "bare": isinstance(provides, (str, Port)),
        "params": dict(settings or {}),
        "timeout": timeout,
        "device": device,
        "device_policy": device_policy,
        "cache": cache,
        "resources": resources and dict(resources),
    }

    place = sys._getframe(1).f_code

    def declare(function: Any) -> Any:
        # A method takes no attribute. And a second declaration must leave the first as it is,
        # unless that is in a flow already, or is of an earlier run of a notebook's cell.
        _, earlier_place = _unused.get(builtins.id(function), (None, None))
        if isinstance(function, MethodType) or earlier_place is place:
            return Use(function, declaration)
        setattr(function, DECLARATION, declaration)
        _unused[builtins.id(function)] = function, place
        return function

    return declare if function is None else declare(function)


class Use:
    """A function's place in a flow."""

    def __init__(self, function: Callable[..., Any], declaration: Json) -> None:
        self.function, self.declaration = function, declaration

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **self.declaration["params"] | named)


def use(
    fn: Callable[..., Any], *, id: str = "", wire: Mapping[str, str] | None = None, **settings: Any
) -> Use:
    """The same function again, with other settings, and ports (`wire`'s keys) on other messages."""
    function = fn.function if isinstance(fn, Use) else fn
    declared = fn.declaration if isinstance(fn, Use) else getattr(fn, DECLARATION, None)
    name = getattr(function, "__name__", repr(function))
    if declared is None:
        raise SyncError(f"{name} is not a node. Decorate it with @node(...).")
    if not isinstance(fn, Use):
        _unused.pop(builtins.id(fn), None)
    wires, ports = dict(wire or {}), [*declared["requires"], *declared["provides"]]
    for unknown in wires.keys() - {port[key] for port in ports for key in ("port", "name")}:
        known = ", ".join(port["port"] for port in ports)
        raise SyncError(f"Node {name} has no port '{unknown}' to wire. Its ports are: {known}.")

    def rewired(port: Json) -> Json:
        return port | {"name": wires.get(port["port"]) or wires.get(port["name"]) or port["name"]}

    changes = {side: list(map(rewired, declared[side])) for side in ("requires", "provides")}
    named = {"id": id or declared["id"] or name, "params": declared["params"] | settings}
    return Use(function, declared | changes | named)


def builtin(
    kind: str,
    /,
    *,
    id: str = "",
    requires: Ports = (),
    provides: Ports = (),
    title: str = "",
    **settings: Any,
) -> Use:
    """A node of a kind that the engine provides, such as `inject`, for a flow's `nodes`."""

    def elsewhere(**arguments: Any) -> None:
        raise SyncError(f"A node of the kind '{kind}' works only in the engine.")

    ports = {"requires": _ports(requires), "provides": _ports(provides)}
    return Use(
        elsewhere, {"id": id or kind, "type": kind, "title": title, "params": settings} | ports
    )


class Made(NamedTuple):
    """A flow, and the module whose top level made it, by itself or through a factory."""

    flow: Flow
    module: str
    file: str


class Flow:
    """Nodes, wired by the names of their messages. `inputs` are a run's parameters."""

    declared: list[Made] | None = None
    """Collects the flows that are made while `sync` imports modules."""

    def __init__(
        self,
        name: str,
        *,
        nodes: Iterable[Callable[..., Any]],
        mode: str = "batch",
        inputs: Ports = (),
        outputs: Ports = (),
        title: str = "",
    ) -> None:
        self.name, self.mode, self.title = name, mode, title
        self.nodes = [use(function) for function in nodes]
        self.inputs = _ports(inputs)
        self.outputs = [port["name"] for port in _ports(outputs)]
        if Flow.declared is not None:
            frame = sys._getframe()
            while frame.f_code.co_name != "<module>" and frame.f_back:
                frame = frame.f_back
            names = frame.f_globals
            Flow.declared.append(Made(self, names.get("__name__", ""), names.get("__file__", "")))

    def __repr__(self) -> str:
        return f"Flow({self.name!r})"

    def document(self) -> Json:
        """The flow as the JSON document that the engine stores."""
        from fluksio.sdk.documents import build

        return build(self)[0]

    def submit(
        self,
        /,
        *,
        seed: int | None = None,
        client: Client | None = None,
        no_cache: bool = False,
        **params: Any,
    ) -> RunHandle:
        """Sync this flow as it is now, and submit a run of it."""
        from fluksio.sdk.client import Client
        from fluksio.sdk.sync import sync_from_here

        if Flow.declared is not None:
            raise SyncError(
                f"Flow '{self.name}' is submitted as its module is imported. "
                'Put that under `if __name__ == "__main__":`.'
            )
        client = client or Client()
        return client.submit(self.name, params, seed, no_cache, **sync_from_here(client, self))

    def runs(self, limit: int = 20, *, client: Client | None = None) -> list[Json]:
        from fluksio.sdk.client import Client

        return (client or Client()).runs(self.name, limit)
