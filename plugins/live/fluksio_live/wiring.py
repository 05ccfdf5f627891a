"""A live flow's graph: who hears which message, and who comes before whom."""

from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from fluksio_core.flows.model import Flow, Node, Port
from fluksio_core.flows.values import REFERENCES, mismatch, unspelled


class Consumer(NamedTuple):
    node: Node
    interval: float
    pacing: bool
    """Whether the interval gives a loop of this flow its pace, so that the loop is not cut."""


def fits(port: Port, value: Any) -> bool:
    return not mismatch(port.dtype, port.item, value)


class Wiring:
    """Every message has its full name here."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        required = [(node, port) for node in flow.nodes for port in node.requires]
        inputs = [entry.spec for entry in flow.inputs.values()]
        provided = [port for node in flow.nodes for port in node.provides]
        # Where they differ, a provider's dtype counts.
        self.ports = {self.full(p): p for p in [*(p for _, p in required), *provided, *inputs]}
        self.own = {n: p for n, p in self.ports.items() if n.startswith(f"{flow.name}.")}
        self.neighbours = {name.partition(".")[0] for name in self.ports} - {flow.name}
        given = {self.full(e.spec): e for e in flow.inputs.values() if e.initial is not None}
        self.initial: dict[str, Any] = {
            name: value
            for name, entry in given.items()
            if self.fits(name, value := unspelled(entry.spec.dtype, entry.initial))
        }
        self.named_artifacts = {
            name: entry
            for name, entry in given.items()
            if name not in self.initial and (entry.spec.item or entry.spec.dtype) in REFERENCES
        }
        """The inputs whose initial value is a text that has to be looked up."""
        # What is posted is stored before it gets here, so its consumers hold it back.
        posted = [*inputs, *(p for n in flow.nodes if n.type == "http" for p in n.provides)]
        holds = {self.full(port): port.interval for port in posted}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        for node, port in required:
            self._readers[port.name].append(node)
        self.consumers: dict[str, list[Consumer]] = {}
        for node, port in required:
            if port.trigger:
                interval = max(port.interval, holds.get(name := self.full(port), 0))
                pacing = bool(interval) and self._may_lead(node.provides, [port])
                self.consumers.setdefault(name, []).append(Consumer(node, interval, pacing))
        self.pacing = {
            (node, port)
            for node in flow.nodes
            for port in node.provides
            if port.interval and self._may_lead([port], node.requires)
        }
        """The outputs whose interval does the same."""
        self._order()

    def full(self, port: Port) -> str:
        return port.name if "." in port.name else f"{self.flow.name}.{port.name}"

    def fits(self, name: str, value: Any) -> bool:
        return fits(self.ports[name], value)

    def _may_lead(self, starts: list[Port], goals: list[Port]) -> bool:
        """Whether a message may come of another within this flow."""
        reached, left = set(), [port.name for port in starts]
        while left:
            if (name := left.pop()) not in reached:
                reached.add(name)
                left += [port.name for node in self._readers[name] for port in node.provides]
        return any(port.name in reached for port in goals)

    def _order(self) -> None:
        """Give each node a bit, in an order in which only the edges that close a loop go back."""
        readers = self._readers
        after = {n: [r for p in n.provides for r in readers[p.name]] for n in self.flow.nodes}
        fed = {reader for found in after.values() for reader in found}
        left: list[Node] = []
        entered: set[Node] = set()
        # Depth first, from the nodes that nothing feeds.
        starts = sorted(self.flow.nodes, key=fed.__contains__)
        stack = [(node, False) for node in reversed(starts)]
        while stack:
            node, leaving = stack.pop()
            if leaving:
                left.append(node)
            elif node not in entered:
                entered.add(node)
                stack += [(node, True), *((reader, False) for reader in after[node])]
        self.bit = {node: 1 << rank for rank, node in enumerate(reversed(left))}
        self.ancestors = dict.fromkeys(self.bit, 0)
        for node, bit in self.bit.items():
            for reader in after[node]:
                if self.bit[reader] > bit:
                    self.ancestors[reader] |= self.ancestors[node] | bit


wiring_of = lru_cache(256)(Wiring)
