"""A flow as the engine reads it: a view of a document that `schema` has accepted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fluksio_core import encoding
from fluksio_core.encoding import Json


@dataclass(frozen=True)
class Issue:
    """Something that keeps a flow from running."""

    code: str
    message: str
    node: str | None = None
    port: str | None = None


@dataclass(frozen=True)
class Port:
    name: str
    """The message, without this flow's own prefix."""
    port: str
    """The function's argument, or the key that it returns."""
    dtype: str
    item: str | None
    stream: bool
    interval: float
    trigger: bool

    @classmethod
    def read(cls, flow: str, document: Json) -> Port:
        return cls(**document | {"name": document["name"].removeprefix(f"{flow}.")})


@dataclass(frozen=True)
class Input:
    spec: Port
    initial: Any
    """None means that a run must supply the value."""


class Node:
    def __init__(self, flow: str, document: Json) -> None:
        self.document = document
        self.id: str = document["id"]
        self.name = f"{flow}.{self.id}"
        self.type: str = document["type"]
        self.settings: Json = document["params"]
        self.requires = [Port.read(flow, port) for port in document["requires"]]
        self.provides = [Port.read(flow, port) for port in document["provides"]]
        self.timeout: float | None = document["timeout"] or None
        self.device: str | None = document["device"] or None
        self.gpus: int | None = (document["resources"] or {}).get("gpus")
        self.routed = bool(self.device or self.gpus)

    def is_default(self, setting: str, value: Any) -> bool:
        """Such a value is not passed, and so is part of the code."""
        defaults = self.document["defaults"]
        return setting in defaults and encoding.dump(value) == encoding.dump(defaults[setting])

    @property
    def needs_routing(self) -> bool:
        return bool(self.gpus or (self.device and self.document["device_policy"] == "require"))


class Flow:
    def __init__(self, document: Json, digest: str = "") -> None:
        self.document = document
        self.digest = digest
        self.name: str = document["name"]
        self.version: int = document["version"]
        self.mode: str = document["mode"]
        self.origin: Json | None = document["origin"]
        self.held = bool(document.get("held"))
        """True for a draft whose runs execute it as it was, and not as it is when they start."""
        self.outputs = [name.removeprefix(f"{self.name}.") for name in document["outputs"]]
        self.nodes = [Node(self.name, node) for node in document["nodes"]]
        declared = [
            Input(Port.read(self.name, i["spec"]), i["initial"]) for i in document["inputs"]
        ]
        self.inputs = {entry.spec.name: entry for entry in declared}
        self._base: Flow | None = None

    @property
    def base(self) -> Flow:
        """The stored flow that has the same code and wiring. What is known of those holds here."""
        return self._base or self

    def with_settings(self, changed: dict[str, Json]) -> Flow:
        """A copy in which some nodes, by id, have other `params` and `defaults`.

        The other nodes stay the same objects, so nothing that was worked out for them is lost.
        """
        copy = Flow(self.document | {"nodes": []}, self.digest)
        copy.nodes = [
            Node(self.name, node.document | changed[node.id]) if node.id in changed else node
            for node in self.nodes
        ]
        copy.document["nodes"] = [node.document for node in copy.nodes]
        copy._base = self.base
        return copy

    @cached_property
    def by_id(self) -> dict[str, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def providers(self) -> dict[str, Node]:
        return {port.name: node for node in self.nodes for port in node.provides}

    @cached_property
    def upstream(self) -> dict[Node, set[Node]]:
        providers = self.providers
        return {
            node: {providers[port.name] for port in node.requires if port.name in providers}
            for node in self.nodes
        }

    @cached_property
    def downstream(self) -> dict[Node, list[Node]]:
        consumers: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node, providers in self.upstream.items():
            for provider in providers:
                consumers[provider].append(node)
        return consumers

    @cached_property
    def result_names(self) -> list[str]:
        return self.outputs or list(self.providers)

    @cached_property
    def needed(self) -> set[str]:
        """The messages without which a run has failed. A stream that nobody reads may be empty."""
        results = self.outputs or [p.name for n in self.nodes for p in n.provides if not p.stream]
        return {port.name for node in self.nodes for port in node.requires}.union(results)

    @cached_property
    def kinds(self) -> list[str]:
        return sorted({node.type for node in self.nodes})

    @cached_property
    def routed(self) -> list[Node]:
        """The nodes that name a device or ask for GPUs."""
        return [node for node in self.nodes if node.routed]

    @cached_property
    def labels(self) -> list[str]:
        return sorted({node.device for node in self.nodes if node.device})

    @cached_property
    def secrets(self) -> dict[str, Node]:
        """The secrets that settings name, each with a node that does."""
        return {name: node for node in self.nodes for name in secret_names(node.settings)}


def secret_names(value: Any) -> list[str]:
    names: list[str] = []
    replace_secrets(value, names.append)
    return names


def replace_secrets(value: Any, replacement: Callable[[str], Any]) -> Any:
    """A copy of some settings, with each {"$secret": name} replaced."""
    if isinstance(value, dict):
        if value.keys() == {"$secret"}:
            return replacement(str(value["$secret"]))
        return {key: replace_secrets(item, replacement) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_secrets(item, replacement) for item in value]
    return value
