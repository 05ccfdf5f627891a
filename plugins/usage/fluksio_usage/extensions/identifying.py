"""Tells the engine which process of a worker executes a call. On its own machine it knows."""

from __future__ import annotations

import os
from typing import Any

from fluksio_core.runtime import runner


def before_load(call: dict[str, Any]) -> None:
    if "usage" in call.get("handed", ()) and runner.Call.current:
        runner.write_frame(runner.Call.current.host, {"op": "process", "pid": os.getpid()})
