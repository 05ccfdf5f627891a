"""What a newly published flow takes over from its last version."""

import logging

from fluksio_core.flows.model import Node
from fluksio_live.cascade import Cascade, Wave
from fluksio_live.holds import Gate
from fluksio_live.wiring import Wiring

log = logging.getLogger(__name__)
ENDED = "A call was under way as the flow started anew. It was ended, and is not repeated."
LOST = "Calls that were waiting were dropped, since the node now has other inputs or an issue."


def take_over(new: Cascade, old: Cascade) -> None:
    """The caller holds the lock."""
    _take_holds(new, old)
    listeners = _woken_at_start(new.wiring)
    for node in old.ended:
        if node.id in listeners:  # what waited behind a call that never ends would block the next
            old.lines[node].turns.clear()
        elif node.id in new.wiring.flow.by_id:
            new.warn(new.wiring.flow.by_id[node.id], ENDED)
    _take_calls(new, old)


def _take_calls(new: Cascade, old: Cascade) -> None:
    """In their order, with the inputs that they had, and each still in its wave."""
    wiring, waves = new.wiring, dict[Wave, Wave]()
    for node, line in old.lines.items():
        if line.turns and node.id not in wiring.flow.by_id:
            log.warning("Node %s was removed with %d calls waiting.", node.name, len(line.turns))
        for turn in line.turns:
            if turn.wave not in waves:
                known = (item for item in turn.wave.values.items() if item[0] in wiring.ports)
                values = {name: r for name, r in known if wiring.fits(name, r.value)}
                waves[turn.wave] = Wave(values, turn.wave.depth)
            if heir := _heir(new, node):
                waves[turn.wave].open |= wiring.bit[heir]
                new.line_up(heir, turn._replace(wave=waves[turn.wave]))
        line.turns.clear()
    for earlier, wave in waves.items():
        for node in earlier.waiting:
            if not old.wiring.ancestors[node] & earlier.ended and (heir := _heir(new, node)):
                new.join(wave, heir)
        new.release([wave])


def _heir(new: Cascade, earlier: Node) -> Node | None:
    node = new.wiring.flow.by_id.get(earlier.id)
    if node and (node in new.out_of_order or node.requires != earlier.requires):
        new.warn(node, LOST)
        return None
    return node


def _take_holds(new: Cascade, old: Cascade) -> None:
    wiring = new.wiring
    intervals = {
        Gate(node.id, wiring.full(port), False): port.interval
        for node in wiring.flow.nodes
        for port in node.provides
    } | {
        Gate(consumer.node.id, name, True): consumer.interval
        for name, consumers in wiring.consumers.items()
        for consumer in consumers
    }
    new.holds.passed_at |= {g: at for g, at in old.holds.passed_at.items() if g in intervals}
    for gate, value in old.holds.held.items():
        if gate in intervals and (gate.incoming or wiring.fits(gate.message, value)):
            new.holds.passes(gate, intervals[gate], value, hold=True)


def _woken_at_start(wiring: Wiring) -> set[str]:
    return {
        consumer.node.id
        for node in wiring.flow.nodes
        if node.type == "inject" and node.settings.get("at_start")
        for port in node.provides
        for consumer in wiring.consumers.get(wiring.full(port), ())
    }
