"""Decides which node of a live flow is called when, and with what.

A message starts a wave. In a wave a node waits for those before it, and is then called once with
that wave's values, so it never mixes a new value with one that is about to be replaced. Each node
takes its calls in turn, and nodes work side by side. The caller holds the lock.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from fluksio_core.encoding import Json
from fluksio_core.flows.model import Node
from fluksio_live.holds import Gate, Holds
from fluksio_live.journal import Readings
from fluksio_live.wiring import Wiring

MAX_DEPTH = 100
MAX_WAITING = 1000
MAX_WAITING_SIZE = 64 << 20
LOOP = (
    f"A feedback loop was cut here after {MAX_DEPTH} rounds. Have a node of it return nothing once "
    "it has settled, or give one of its ports an `interval`."
)
FLOOD = (
    "Messages came faster than the node takes them, so the oldest were dropped. Make it faster, "
    "or give its port an `interval`."
)


@dataclass(slots=True, eq=False)
class Wave:
    values: Readings
    depth: int
    """How many waves led to this one, with no pause between them."""
    open: int = 0
    """The bits of the nodes that it has woken, and that have not finished."""
    waiting: list[Node] = field(default_factory=list)
    ended: int = 0
    """The bits of the nodes whose calls were ended under way."""


class Turn(NamedTuple):
    wave: Wave
    inputs: Json
    size: int


@dataclass(slots=True)
class Line:
    turns: deque[Turn] = field(default_factory=deque)
    size: int = 0
    busy: bool = False


class Cascade:
    def __init__(
        self, wiring: Wiring, latest: Readings, holds: Holds, warn: Callable[[Node, str], None]
    ) -> None:
        self.wiring, self._latest, self.holds, self.warn = wiring, latest, holds, warn
        self.lines = {node: Line() for node in wiring.flow.nodes}
        self._reads = {n: [(p.port, wiring.full(p)) for p in n.requires] for n in self.lines}
        self.out_of_order: set[Node] = set()
        self.ready: deque[Node] = deque()
        """Nodes that have a turn and are not at work. The caller takes them from here."""
        self.busy = 0
        self.ended: set[Node] = set()
        """Those whose calls were ended under way, as the flow ended."""

    def spread(self, readings: Readings, depth: int) -> None:
        wave = Wave(dict(readings), depth)
        self._wake_consumers(wave, readings, None)
        self.release([wave])

    def wake(self, node: Node, readings: Readings) -> None:
        """Call one node, with these values in place of the latest."""
        wave = Wave(dict(readings), 0)
        self.join(wave, node)
        self.release([wave])

    def take(self, node: Node) -> Turn:
        line = self.lines[node]
        turn = line.turns.popleft()
        line.size -= turn.size
        return turn

    def finish(self, node: Node, wave: Wave, readings: Readings) -> None:
        if readings.keys() & wave.values.keys():  # a second value of a message is a new round
            self.spread(readings, wave.depth + 1)
        else:
            wave.values |= readings
            self._wake_consumers(wave, readings, node)
        wave.open &= ~self.wiring.bit[node]
        self.release([wave])
        line = self.lines[node]
        if line.turns:
            self.ready.append(node)
        else:
            line.busy = False
            self.busy -= 1

    def give_up(self, node: Node, turn: Turn, *, begun: bool) -> None:
        """In place of `finish`, as the flow ends. The nodes after this one go on waiting."""
        if begun:
            turn.wave.ended |= self.wiring.bit[node]
            self.ended.add(node)
        else:
            self.lines[node].turns.appendleft(turn)

    def holds_back(self, depth: int, pacing: bool) -> bool:
        """Whether what meets an interval is to start a wave of its own, at depth 0.

        No flow knows whether a port lies in a loop through other flows, or only beside one. So a
        deep wave is split there: a loop through the port goes on, and one beside it is cut.
        """
        return depth > MAX_DEPTH // 2 and not pacing and bool(self.wiring.neighbours)

    def _wake_consumers(self, wave: Wave, readings: Readings, provider: Node | None) -> None:
        bit, again = self.wiring.bit, None
        for name in readings:
            for node, interval, pacing in self.wiring.consumers.get(name, ()):
                if interval:
                    hold = self.holds_back(wave.depth, pacing)
                    if not self.holds.passes(Gate(node.id, name, True), interval, None, hold):
                        continue
                    if pacing:
                        wave.depth = 0
                if provider and bit[node] <= bit[provider]:
                    again = again or Wave(dict(readings), wave.depth + 1)
                    self.join(again, node)
                else:
                    self.join(wave, node)
        if again:
            self.release([again])

    def join(self, wave: Wave, node: Node) -> None:
        bit = self.wiring.bit[node]
        if wave.depth > MAX_DEPTH:
            self.warn(node, LOOP)
        elif not wave.open & bit and node not in self.out_of_order:
            wave.open |= bit
            wave.waiting.append(node)

    def release(self, waves: list[Wave]) -> None:
        """Line up each waiting node before which the wave has nothing left to do."""
        bit, ancestors = self.wiring.bit, self.wiring.ancestors
        while waves:
            wave = waves.pop()
            waiting, wave.waiting = sorted(wave.waiting, key=bit.__getitem__), []
            for node in waiting:
                if ancestors[node] & wave.open:
                    wave.waiting.append(node)
                elif turn := self._turn(wave, node):
                    waves += self.line_up(node, turn)
                else:  # an input has no value yet
                    wave.open &= ~bit[node]

    def _turn(self, wave: Wave, node: Node) -> Turn | None:
        inputs, size = {}, 0
        for port, name in self._reads[node]:
            reading = wave.values.get(name) or self._latest.get(name)
            if reading is None:
                return None
            inputs[port] = reading.value
            size += reading.size * (name in wave.values)
        return Turn(wave, inputs, size)

    def line_up(self, node: Node, turn: Turn) -> list[Wave]:
        """Returns the waves that lost their turn to make room."""
        line, dropped = self.lines[node], []
        line.turns.append(turn)
        line.size += turn.size
        while len(line.turns) > (MAX_WAITING if line.size <= MAX_WAITING_SIZE else 1):
            dropped.append(self.take(node).wave)
            dropped[-1].open &= ~self.wiring.bit[node]
            self.warn(node, FLOOD)
        if not line.busy:
            line.busy = True
            self.busy += 1
            self.ready.append(node)
        return dropped
