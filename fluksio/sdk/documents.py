"""Turns a declared flow into a flow document."""

from __future__ import annotations

import hashlib
import inspect
import json
import sys
from collections.abc import Callable
from typing import Any

from fluksio.errors import SyncError
from fluksio.sdk.connection import to_json
from fluksio.sdk.declare import Flow, Json, Use

MAX_PICKLE = 20 << 20


def build(flow: Flow) -> tuple[Json, dict[str, bytes]]:
    """The document, and the pickled functions that it names by digest."""
    pickles: dict[str, bytes] = {}
    inputs = [{"spec": _port(port, {}), "initial": port["initial"]} for port in flow.inputs]
    provided = [port for used in flow.nodes for port in used.declaration["provides"]]
    providers = {port["name"]: port for port in [*flow.inputs, *provided]}
    nodes = [_node(used, providers, pickles) for used in flow.nodes]
    document = {"name": flow.name, "title": flow.title, "mode": flow.mode, "inputs": inputs}
    try:
        if not _has_text_keys([inputs, nodes]):
            raise TypeError("JSON would turn a dict's keys into text")
        return json.loads(to_json(document | {"outputs": flow.outputs, "nodes": nodes})), pickles
    except (TypeError, ValueError, RecursionError) as error:
        raise SyncError(
            f"Flow '{flow.name}' has a setting or an initial value that cannot be stored: {error}. "
            "Pass its name, and build the object inside the node."
        ) from None


def _port(port: Json, providers: dict[str, Json]) -> Json:
    typed = port if port["dtype"] else providers.get(port["name"], port)
    shape = {key: value for key, value in port.items() if key != "initial"}
    return shape | {"dtype": typed["dtype"] or "float", "item": typed["item"]}


def _node(used: Use, providers: dict[str, Json], pickles: dict[str, bytes]) -> Json:
    node = used.declaration | {
        "requires": [_port(port, providers) for port in used.declaration["requires"]],
        "provides": [_port(port, {}) for port in used.declaration["provides"]],
    }
    return node if "type" in node else node | _settings(used) | _code(used, pickles)


def _settings(used: Use) -> Json:
    declared = used.declaration
    if declared["id"].startswith(("<", "functools.partial(")):
        raise SyncError(f"{declared['id']:.80} has no name. Give the node an `id`.")
    ports = {port["port"] for port in declared["requires"]}
    signature = inspect.signature(used.function)
    try:
        signature.bind(**dict.fromkeys(ports | declared["params"].keys()))
    except TypeError as error:
        raise SyncError(
            f"Node '{declared['id']}' cannot be called with its ports and settings: {error}. "
            "Each argument needs a port in `requires`, a setting or a default."
        ) from None
    defaults = {
        name: parameter.default
        for name, parameter in signature.parameters.items()
        if name not in ports | declared["params"].keys() and _is_json(parameter.default)
    }
    return {
        "type": "python",
        "params": defaults | declared["params"],
        "defaults": {k: v for k, v in defaults.items() if "$secret" not in json.dumps(v)},
    }


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return _has_text_keys(value)


def _has_text_keys(value: Any) -> bool:
    """Or an override of it would reach the node with "0" where the code looks for 0."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _has_text_keys(item) for key, item in value.items())
    return not isinstance(value, (list, tuple)) or all(map(_has_text_keys, value))


def _code(used: Use, pickles: dict[str, bytes]) -> Json:
    if source := _import_line(used.function):
        return {"source": source}
    from fluksio.sdk.pickling import culprit, dumps

    node_id = used.declaration["id"]
    try:
        pickled = dumps(used.function)
    except Exception as error:
        thing = f"'{name}', which" if (name := culprit(used.function)) else "something that"
        raise SyncError(
            f"Node '{node_id}' refers to {thing} cannot be pickled: {error}. "
            "Create that inside the function, or move the function to a module."
        ) from None
    if len(pickled) > MAX_PICKLE:
        raise SyncError(
            f"Node '{node_id}' and the variables that it uses come to {len(pickled) >> 20} MiB; "
            f"the limit is {MAX_PICKLE >> 20}. Load the data in the node, or pass an artifact."
        )
    digest = hashlib.sha256(pickled).hexdigest()
    pickles[digest] = pickled
    return {"pickle": {"digest": digest, "python": "{}.{}".format(*sys.version_info)}}


def _import_line(function: Callable[..., Any]) -> str | None:
    """Source that imports the function, if importing its module gives this very one."""
    name, module = getattr(function, "__qualname__", ""), getattr(function, "__module__", "")
    loaded = sys.modules.get(module)
    importable = getattr(loaded, "__file__", None) and module not in ("__main__", "__mp_main__")
    if not importable or getattr(loaded, name, None) is not function:
        return None
    if all(part.isidentifier() for part in module.split(".")):
        return f"from {module} import {name} as process\n"
    return f"import importlib\n\nprocess = importlib.import_module({module!r}).{name}\n"
