"""What the built-in kinds have in common."""

import json
from collections.abc import Iterable
from typing import Any

from marshmallow import Schema, ValidationError

from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed
from fluksio_core.flows.model import Node, Port, replace_secrets
from fluksio_core.flows.schema import explain
from fluksio_core.runs.calls import ActiveRun


class LiveKind:
    has_source = False
    live_only = True
    settings: Schema


class LiveSession:
    code_digest = ""

    def __init__(self, run: ActiveRun, schema: Schema) -> None:
        self.run, self._schema = run, schema

    def settings(self, node: Node) -> Json:
        """With secrets and defaults filled in."""
        filled = replace_secrets(node.settings, self.run.secrets.__getitem__)
        try:
            return dict(self._schema.load(filled))
        except ValidationError as error:  # a secret's value is not checked before
            raise NodeFailed(explain(error.messages)) from None

    def close(self) -> None:
        pass


def about(description: str, *, secret: bool = False) -> Json:
    return {"description": description, "secret": secret}


def from_text(port: Port, text: str) -> Any:
    """A value as a query string or a device spells it. What is not JSON stays text."""
    try:
        return text if port.dtype == "str" else json.loads(text)
    except (ValueError, RecursionError):
        return text


def port_names(ports: Iterable[Port]) -> list[str]:
    return [port.port for port in ports]
