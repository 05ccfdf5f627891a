"""Finds what keeps a well-formed flow from running, from the document alone."""

from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from fluksio_core.errors import listing
from fluksio_core.flows.model import Flow, Issue, Node
from fluksio_core.flows.values import REFERENCES, can_feed, mismatch, unspelled


def graph_issues(flow: Flow) -> Iterator[Issue]:
    """What is wrong whether the flow is live or run."""
    yield from _input_issues(flow)
    for node in flow.nodes:
        yield from _port_issues(node)
    yield from _wiring_issues(flow)


def _input_issues(flow: Flow) -> Iterator[Issue]:
    for name, count in Counter(i["spec"]["name"] for i in flow.document["inputs"]).items():
        if count > 1:
            yield Issue("duplicate_input", f"Input '{name}' is declared twice.", port=name)
    for name, entry in flow.inputs.items():
        spec = entry.spec
        if entry.initial is None or REFERENCES.count(spec.item or spec.dtype):
            continue  # references are resolved, and then checked, at submit
        initial = unspelled(spec.dtype, entry.initial)
        if spec.item and isinstance(initial, list):
            initial = [unspelled(spec.item, item) for item in initial]
        if problem := mismatch(spec.dtype, spec.item, initial):
            yield Issue("bad_initial", f"The initial value of '{name}' {problem}.", port=name)


def _port_issues(node: Node) -> Iterator[Issue]:
    arguments = [port.port for port in node.requires] + list(node.settings)
    for keys in (arguments, [port.port for port in node.provides]):
        for key, count in Counter(keys).items():
            if count > 1:
                text = f"Node '{node.id}' uses '{key}' for two ports or settings. Rename one."
                yield Issue("duplicate_port", text, node.id, key)
    if node.document["bare"] and len(node.provides) != 1:
        text = f"Node '{node.id}' is `bare`, which needs exactly one output port."
        yield Issue("bare_ports", text, node.id)


def _wiring_issues(flow: Flow) -> Iterator[Issue]:
    dtypes = {name: entry.spec.dtype for name, entry in flow.inputs.items()}
    dtypes |= {port.name: port.dtype for node in flow.nodes for port in node.provides}
    for node in flow.nodes:
        for port in node.requires:
            provided = dtypes.get(port.name)
            if provided and not can_feed(provided, port.dtype):
                text = (
                    f"Node '{node.id}' reads '{port.name}' as {port.dtype}, but it is provided "
                    f"as {provided}. Give both ports one dtype."
                )
                yield Issue("type_mismatch", text, node.id, port.name)
    for name in flow.outputs:
        if name not in dtypes:
            text = f"The output '{name}' is provided by no node. There are: {listing(dtypes)}."
            yield Issue("unknown_output", text, port=name)


def run_issues(flow: Flow) -> Iterator[Issue]:
    """What only a run cannot do, since it is scheduled once and has no timers."""
    for node in flow.nodes:
        for port in node.requires:
            if port.name not in flow.providers and port.name not in flow.inputs:
                text = (
                    f"Node '{node.id}' requires '{port.name}', which no node provides. "
                    "Declare it as an input of the flow, or check its spelling."
                )
                yield Issue("unprovided", text, node.id, port.name)
    sources = dict.fromkeys(flow.inputs, "the flow's inputs")
    limited = [(None, entry.spec) for entry in flow.inputs.values()]
    for node in flow.nodes:
        for port in node.provides:
            if port.name in sources:
                text = (
                    f"'{port.name}' comes from both node '{node.id}' and {sources[port.name]}. "
                    "In a run each message has one source: rename one."
                )
                yield Issue("two_providers", text, node.id, port.name)
            sources[port.name] = f"node '{node.id}'"
    ports = [(n.id, p) for n in flow.nodes for p in n.requires]
    ports += [(n.id, p) for n in flow.nodes for p in n.provides if not p.stream]
    for node_id, port in [*limited, *ports]:
        if port.interval:
            text = (
                f"Port '{port.name}' sets `interval`, which would drop values in a run. "
                "Remove it; only a streaming output may have one."
            )
            yield Issue("rate_limited", text, node_id, port.name)
    try:
        TopologicalSorter(flow.upstream).prepare()
    except CycleError as error:
        cycle = [node.id for node in error.args[1]]
        text = f"These nodes wait for each other in a cycle: {' -> '.join(cycle)}. Break it."
        yield Issue("cycle", text, cycle[0])
