"""The slots of one machine: how many calls it takes at once, and its GPUs."""

from dataclasses import dataclass, field

from fluksio_core.flows.model import Node
from fluksio_core.store.locks import Locks
from fluksio_devices.worker import Worker


@dataclass(eq=False)
class Host:
    """A slot is a database lock, so that several executors never hand out the same one."""

    id: str
    parallel: int
    gpus: list[str]
    locks: Locks
    worker: Worker | None = None
    calls: set[str] = field(default_factory=set)
    cards: set[str] = field(default_factory=set)

    def gpus_for(self, node: Node) -> int:
        if node.gpus is None:
            return min(1, len(self.gpus))
        return node.gpus

    def capacity(self, node: Node, *, free: bool) -> int:
        """For how many calls of a node there is room: now, or with nothing else running."""
        calls = self.parallel - len(self.calls) * free
        gpus = self.gpus_for(node)
        return min(calls, (len(self.gpus) - len(self.cards) * free) // gpus) if gpus else calls

    def others(self) -> int:
        """The calls of other executors, as last heard."""
        return max(0, self.worker.state["in_flight"] - len(self.calls)) if self.worker else 0

    def load(self) -> tuple[float, int]:
        busy = max(len(self.calls), self.worker.state["in_flight"] if self.worker else 0)
        return busy / self.parallel, busy

    def take(self, node: Node) -> tuple[list[str], list[str]] | None:
        """A call slot and the node's GPUs, or nothing."""
        if not self.capacity(node, free=True):
            return None
        call = self._take([f"call {number}" for number in range(self.parallel)], self.calls, 1)
        cards = self._take(self.gpus, self.cards, self.gpus_for(node) if call else 0)
        if not call or len(cards) < self.gpus_for(node):
            self.give_back(call, cards)
            return None
        return call, cards

    def _take(self, names: list[str], held: set[str], count: int) -> list[str]:
        taken: list[str] = []
        for name in names:
            if (
                len(taken) < count
                and name not in held
                and self.locks.try_acquire(f"{self.id} {name}")
            ):
                held.add(name)
                taken.append(name)
        return taken

    def give_back(self, call: list[str], cards: list[str]) -> None:
        for name in (*call, *cards):
            self.locks.release(f"{self.id} {name}")
        self.calls.difference_update(call)
        self.cards.difference_update(cards)
