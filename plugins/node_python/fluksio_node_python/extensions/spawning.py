"""Hands the frozen code and the `fluksio` module on to interpreters that a node spawns.

multiprocessing and joblib pickle `sys.argv` for a new interpreter, which unpickles it before
anything of the node's. That is the one moment at which to step in.
"""

from __future__ import annotations

import sys
import traceback
from typing import Any

from fluksio_core.runtime import runner

JOIN = """
import importlib.util, sys
if "fluksio_runner" not in sys.modules:
    spec = importlib.util.spec_from_file_location("fluksio_runner", file)
    sys.modules[spec.name] = runner = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(runner)
    runner.introduce()
    runner.prepare({"extensions": extensions})
    runner.notify("spawned", call)
"""
project: dict[str, Any] = {}


class Program(str):
    def __reduce__(self) -> Any:
        stack = traceback.walk_stack(sys._getframe())
        spawning = any("/popen_" in frame.f_code.co_filename for frame, _ in stack)
        if not (spawning and runner.Call.current):
            return str, (str(self),)
        call = runner.Call.current.frame | {"arguments": {}, "project": project}
        names = {"file": runner.__file__, "extensions": runner.SOURCES, "call": call, "JOIN": JOIN}
        return eval, ("exec(JOIN) or ''", names)


def preload(frame: dict[str, Any]) -> None:
    sys.argv[:] = [Program()]


def before_load(call: dict[str, Any]) -> None:
    if "project" in call:
        project.update(call["project"])
