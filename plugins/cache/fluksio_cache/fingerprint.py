"""A call's key, and the parts that went into it. docs/cache.md describes the format."""

import hashlib
import platform
from typing import Any

from fluksio_cache.reach import Outlines, Reach
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.model import Node, Port
from fluksio_core.flows.values import is_reference
from fluksio_core.interfaces import NodeCode
from fluksio_core.runs.calls import NodeCall
from fluksio_core.runtime import runner

FORMAT = "node-call/1"
LONGEST_KEPT = 1000
PYTHON = f"{platform.python_implementation()} {platform.python_version()}"
REFERENCE_FIELDS = {"digest", "size", "media_type", "name"}


def _by_content(value: Any) -> Any:
    """Renaming a file must not retrain a model, so a reference loses its name and media type."""
    if isinstance(value, dict):
        if is_reference(value) and value.keys() <= REFERENCE_FIELDS:
            folder = {"media_type": runner.FOLDER} if runner.FOLDER in value.values() else {}
            return {"digest": value["digest"], "size": value["size"]} | folder
        return {key: _by_content(item) for key, item in value.items()}
    return [_by_content(item) for item in value] if isinstance(value, list) else value


def value_text(value: Any) -> str:
    """Canonical JSON, or for a long value `#` and its digest."""
    text = encoding.canonical(value)
    if '"sha256:' in text:
        text = encoding.canonical(_by_content(value))
    return text if len(text) <= LONGEST_KEPT else "#" + hashlib.sha256(text.encode()).hexdigest()


def call_key(stage: str, varying: Json) -> str:
    return encoding.digest([FORMAT, stage, varying])


def _ports(ports: list[Port]) -> list[list[Any]]:
    # Not `interval` or `trigger`, which change nothing that a run keeps.
    return sorted(
        [port.port, port.name, port.dtype, port.item or "", port.stream] for port in ports
    )


class Stage:
    """A node with its frozen code: all of a fingerprint that does not change from call to call."""

    def __init__(self, node: Node, code: NodeCode, outlines: Outlines) -> None:
        self.code, self.reach = code, Reach(code, outlines)
        ports = [_ports(node.requires), _ports(node.provides), node.document["bare"]]
        # Not the flow's name or the node's id: another flow may reuse the work.
        self.parts: Json = {
            "source": code.pickle or encoding.digest(code.source),
            "modules": self.reach.digest,
            "ports": encoding.digest(ports),
            "project": code.project,
            "python": PYTHON,
            "device": node.device,
            "gpus": node.gpus,
        }
        settings = {f"setting {name}": value_text(value) for name, value in node.settings.items()}
        self.parts |= settings
        self.digest = encoding.digest(self.parts)
        self._named_settings = encoding.digest([node.name, settings])

    def fingerprint(self, call: NodeCall) -> tuple[str, Json]:
        """The key, and the parts of it that are particular to this call."""
        varying: Json = {f"input {port}": value_text(value) for port, value in call.inputs.items()}
        varying["seed"] = call.seed
        return call_key(self.digest, varying), varying

    def arguments(self, varying: Json) -> str:
        """What stays the same when only the code changes."""
        return encoding.digest([self._named_settings, varying])
