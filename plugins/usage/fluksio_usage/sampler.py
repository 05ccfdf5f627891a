"""Samples one long call, on a thread of the engine. The node's own process does nothing for it."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any

from fluksio_core import encoding
from fluksio_core.errors import MachineGone
from fluksio_core.interfaces import Machine, Placement, RunnerHandle
from fluksio_core.runs.calls import NodeCall
from fluksio_core.runtime import extension_sources
from fluksio_usage.extensions import measuring
from fluksio_usage.samples import Sample, Samples
from fluksio_usage.tables import usage

log = logging.getLogger(__name__)
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 8


class Sampler:
    def __init__(self, call: NodeCall, placement: Placement, pid: int) -> None:
        self._call, self._machine, self._stopped = call, placement.machine, threading.Event()
        cards = placement.environment.get("CUDA_VISIBLE_DEVICES", "").split(",")
        self._arguments = pid, list(filter(None, cards))
        self._helper: RunnerHandle | None = None
        threading.Thread(target=self._work, name="usage", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _work(self) -> None:
        try:
            with suppress(MachineGone):
                self._sample()
        except Exception as error:  # such as nonsense from a worker; the node goes on
            log.warning("The usage of %s could not be sampled: %r", self._call.node.name, error)
        finally:
            if self._helper:
                self._helper.close()

    def _sample(self) -> None:
        call, samples, pause = self._call, Samples(), FIRST_PAUSE
        earlier = self._measure()
        # The clock is that of the node's machine.
        origin = earlier and earlier[0] - (time.time() - (call.started_at or 0))
        while earlier and not self._stopped.wait(pause):
            reading = self._measure()
            if reading is None or self._stopped.is_set():  # the process may have another node now
                return
            now, spent, memory, gpu, held = reading
            cpu = 100 * max(0, spent - earlier[1]) / (now - earlier[0])
            samples.add(Sample(earlier[0] - origin, now - origin, cpu, int(memory), gpu, held))
            row = {"node": call.node.name, "samples": encoding.dump(samples.columns())}
            call.run.recorder.put(usage, {"run_id": call.run.id} | row)
            earlier, pause = reading, min(samples.width, LONGEST_PAUSE)

    def _measure(self) -> Any:
        return self._ask(self._machine) if self._machine else measuring.measure(*self._arguments)

    def _ask(self, machine: Machine) -> Any:
        """A worker measures in a runner of its own, which needs nothing of its agent's version."""
        if self._helper is None:
            setup = {"extensions": extension_sources([measuring.__name__])}
            template = machine.start_template(setup)
            self._helper = template.fork()
            template.retire()
        question = {"extension": "measuring", "function": "measure", "arguments": self._arguments}
        self._helper.send({"op": "ask", **question})
        while not self._stopped.is_set():
            for frame in self._helper.receive():
                if frame["op"] in ("answer", "exit"):
                    return frame.get("value")
        return None
