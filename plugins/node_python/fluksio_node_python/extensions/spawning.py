"""Hands the frozen code, the `fluksio` module and the call on to interpreters that a node spawns.

multiprocessing and joblib pickle `ORIGINAL_DIR` for a new interpreter, which unpickles it before
anything of the node's. That is the one moment at which to step in.
"""

from __future__ import annotations

import os
import sys
import traceback
from functools import partial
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
    runner.EXTENSIONS["spawning"].take_part(call, publisher, *(fd.detach() for fd in handles))
joined = sys.modules["fluksio_runner"].EXTENSIONS["spawning"]
"""
LAUNCHERS = ("multiprocessing", "multiprocess", "billiard")
project: dict[str, Any] = {}


class Carrier(str):
    def __reduce__(self) -> Any:
        stack = traceback.walk_stack(sys._getframe())
        launching = (frame for frame, _ in stack if "/popen_" in frame.f_code.co_filename)
        popen, call = next((f.f_locals.get("self") for f in launching), None), runner.Call.current
        # The process's own arguments may hold it again, and a descriptor passes only once.
        if popen is None or call is None or hasattr(popen, "fluksio_joined"):
            return str, (str(self),)
        popen.fluksio_joined = True
        call.tape.before_fork()
        own = vars(call).get("publish")  # an extension's, as in a live flow
        names = {
            "JOIN": JOIN,
            "folder": str(self),
            "file": runner.__file__,
            "extensions": runner.SOURCES,
            "call": call.frame | {"arguments": {}, "project": project},
            "publisher": own and (own.func.__module__, own.func.__name__),
            "handles": [
                popen.DupFd(popen.duplicate_for_child(f)) for f in (call.host, call.tape.fd)
            ],
        }
        return eval, ("exec(JOIN) or joined.Carrier(folder)", names)


class Watcher:
    """A finder that finds nothing. A launcher goes on importing after its module `process`."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith(LAUNCHERS):
            place_carriers()


def place_carriers() -> None:
    for launcher in LAUNCHERS:
        names = getattr(sys.modules.get(f"{launcher}.process"), "__dict__", {})
        if "ORIGINAL_DIR" in names:
            names["ORIGINAL_DIR"] = Carrier(names["ORIGINAL_DIR"] or "")


def take_part(frame: dict[str, Any], publisher: Any, host: int, tape_fd: int) -> None:
    """In the new interpreter: emit and save through the runner's channels, as a fork would."""
    for fd in (host, tape_fd):
        os.set_inheritable(fd, False)
    tape = runner.Tape(tape_fd)
    tape.shared = True
    os.register_at_fork(after_in_child=tape.in_forked_child)
    call = runner.Call.current = runner.Call(frame, host, tape)
    if publisher:
        vars(call)["publish"] = partial(getattr(sys.modules[publisher[0]], publisher[1]), call)
    before_load(frame)


def preload(frame: dict[str, Any]) -> None:
    sys.argv[:] = ["fluksio"]


def before_load(call: dict[str, Any]) -> None:
    if "project" in call:
        project.update(call["project"])


place_carriers()
sys.meta_path.insert(0, Watcher)
