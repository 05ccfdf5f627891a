"""Tells whether a call is the same work as an earlier one."""

from typing import cast

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.model import Flow, Node
from fluksio_core.interfaces import CodeSession
from fluksio_core.runs.calls import NodeCall


def arguments_of(call: NodeCall) -> Json:
    """A digest of each, under a name that a message can use. Secrets count by their names."""
    named: Json = {f"the input {port}": value for port, value in call.inputs.items()}
    named |= {f"the setting {name}": value for name, value in call.node.settings.items()}
    return {name: encoding.digest(v) for name, v in (named | {"the seed": call.seed}).items()}


def defaults_of(node: Node) -> list[str]:
    return [f"the setting {name}" for name, v in node.settings.items() if node.is_default(name, v)]


def differing(earlier: Json, now: Json) -> list[str]:
    """A default that only one of them has came or went with the code, and is no other argument."""
    before, after = earlier["arguments"], now["arguments"]
    of_code = {*earlier.get("defaults", ()), *now["defaults"]} & (before.keys() ^ after.keys())
    return [n for n in before | after if before.get(n) != after.get(n) and n not in of_code]


def code_of(call: NodeCall) -> Json:
    code = cast(CodeSession, call.run.sessions[call.node.type]).code(call.node)
    whole = encoding.digest([code.source, code.pickle, code.snapshot])
    return {"key": call.cache_key, "whole": whole}


def work_of(flow: Flow, node: Node, inputs: Json, run: Json) -> str:
    """All that a node's result rests on, given its run's `params`, `seed` and `code_digest`."""
    # A stored flow lacks the settings that a run's parameters override.
    prefix, params = f"{node.id}.", run["params"]
    given = {name.removeprefix(prefix): params[name] for name in params if name.startswith(prefix)}
    passed = {name: v for name, v in node.settings.items() if not node.is_default(name, v)}
    document = node.document | {"params": passed | given, "defaults": None}
    # Without a project, the node's own document has all its code.
    return encoding.digest([document, inputs, run["seed"], flow.origin and run["code_digest"]])


def same(earlier: Json, now: Json) -> bool:
    """By the cache's key if both have one, since that leaves out the code that is not reached."""
    part = "key" if earlier["key"] and now["key"] else "whole"
    return bool(earlier[part] == now[part])
