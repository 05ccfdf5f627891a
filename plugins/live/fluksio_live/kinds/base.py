"""What the built-in kinds have in common."""

import json
from collections.abc import Iterable
from typing import Any

from marshmallow import Schema

from fluksio_core.encoding import Json
from fluksio_core.flows.model import Port
from fluksio_core.runs.calls import ActiveRun


class LiveKind:
    has_source = False
    live_only = True
    settings: Schema


class LiveSession:
    code_digest = ""

    def __init__(self, run: ActiveRun) -> None:
        self.run, self.settings = run, run.settings_of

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
