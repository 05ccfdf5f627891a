"""Puts a question to the inspector of the machine on which a node runs."""

import threading
from typing import Any

from fluksio_cache.inspection import inspector
from fluksio_core.errors import MachineGone, NodeFailed
from fluksio_core.interfaces import Machine, RunnerHandle
from fluksio_core.runtime import extension_sources

PARTS = ["contents", "libraries", "place", "mentions", "siblings"]
PARTS += ["dependencies", "checking", "inspector"]
MODULES = ["fluksio_core.encoding", "fluksio_cache.extensions.stamps"]
MODULES += [f"fluksio_cache.inspection.{part}" for part in PARTS]


class Remote:
    """A runner that stays, so that a worker remembers digests from one call to the next."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._runner: RunnerHandle | None = None
        self._asking = threading.Lock()

    def ask(self, function: str, arguments: tuple[Any, ...]) -> Any:
        with self._asking:
            if self._runner is None:
                template = self.machine.start_template({"extensions": extension_sources(MODULES)})
                self._runner = template.fork()
                template.retire()
            question = {"extension": "inspector", "function": function, "arguments": arguments}
            self._runner.send({"op": "ask", **question})
            while not (frames := [f for f in self._runner.receive() if f["op"] != "log"]):
                pass
            if frames[-1]["op"] == "answer" and "value" in frames[-1]:
                return frames[-1]["value"]
            self._runner.close()
            self._runner = None
        if self.machine.gone:
            raise MachineGone
        raise NodeFailed(
            f"Worker '{self.machine.name}' could not check the node's files: {frames[-1]}"
        )


class Inspectors:
    def __init__(self) -> None:
        self._remote: dict[str, Remote] = {}
        self._lock = threading.Lock()

    def ask(self, machine: Machine | None, function: str, *arguments: Any) -> Any:
        if machine is None:
            return getattr(inspector, function)(*arguments)
        with self._lock:
            self._remote = {key: r for key, r in self._remote.items() if not r.machine.gone}
            remote = self._remote.setdefault(machine.id, Remote(machine))
        return remote.ask(function, arguments)
