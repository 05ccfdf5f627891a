"""The engine's side of the talk with one runner: calls, silence, stopping and exiting."""

import math
import signal
import time
from collections.abc import Callable

from fluksio_core.encoding import Json
from fluksio_core.errors import NodeFailed
from fluksio_core.interfaces import Machine, RunnerHandle
from fluksio_core.runs.calls import NodeCall
from fluksio_core.runtime import runner
from fluksio_node_python.transfers import hand_over, move_here, note_transfer, order_transfer

# A first import of a large library is silent, and says nothing about the node.
LOAD_ALLOWANCE = 30.0
KILL_PATIENCE = 3.0
SHORT_CALL = 0.5


class Process:
    def __init__(
        self, handle: RunnerHandle, machine: Machine | None, project: Json, grace: float
    ) -> None:
        self._handle, self.machine, self._grace = handle, machine, grace
        self._project: Json | None = project
        self.tidy = True
        """Whether it has nothing left that exiting would act on."""
        self._last: NodeCall | None = None
        self.signature = ""

    def call(self, call: NodeCall, frame: Json, importing: Callable[[str], None]) -> Json:
        """The runner's reply. If this raises, the process and all that it started have ended."""
        if self._project:
            frame, self._project = frame | {"project": self._project}, None
        try:
            self._handle.send(frame)
            reply = Exchange(self._handle, self.machine, call, self._grace).reply(importing)
        except BaseException:
            self._handle.close()
            raise
        self.tidy, self._last = reply["tidy"], call
        return reply

    def end(self, *, wait: bool = False) -> None:
        """Let exit handlers run, and return once no descendant is left."""
        try:
            if wait or not self.tidy:
                self._handle.send({"op": "exit"})
                if not self._exits_within(self._grace):
                    self._handle.stop(0)
                    self._exits_within(KILL_PATIENCE)
                if self._last:
                    self._last.log(b"", last=True)
        finally:
            self._handle.close()

    def _exits_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for frame in self._handle.receive():
                if frame["op"] == "log" and self._last:
                    self._last.log(frame["data"])
                elif frame["op"] == "exit":
                    return True
        return False


class Exchange:
    """One call, from the request to the reply or the runner's death."""

    def __init__(
        self, handle: RunnerHandle, machine: Machine | None, call: NodeCall, grace: float
    ) -> None:
        self._handle, self._machine, self._call, self._grace = handle, machine, call, grace
        self._moving: Json | None = None
        self._timeout = call.node.timeout or math.inf
        self._deadline = time.monotonic() + self._timeout + LOAD_ALLOWANCE
        self._failure: NodeFailed | None = None
        self._taking_emissions = True
        self._long_from = time.monotonic() + SHORT_CALL
        self._pid = 0

    def reply(self, importing: Callable[[str], None]) -> Json:
        """`importing` hears of each library that the runner starts to import."""
        while True:
            for frame in self._handle.receive():
                if frame["op"] == "exit":
                    raise self._failure or NodeFailed(
                        str(frame.get("reason") or _death(frame["code"]))
                    )
                if frame["op"] == "importing":
                    importing(frame["name"])
                elif frame["op"] == "process":
                    self._pid = frame["pid"]
                elif frame["op"] not in ("done", "again"):
                    self._take(frame)
                elif self._failure is None:
                    return frame
                else:  # it was stopped, and has wound up within its grace
                    self._handle.send({"op": "exit"})
            self._call.emissions.release(time.time())
            if time.monotonic() > self._long_from:
                self._report_busy()
            overdue = time.monotonic() > self._deadline
            if self._failure and overdue:
                raise self._failure
            if self._call.stopped:
                self._stop(NodeFailed("The run was stopped."))
            elif overdue:
                self._stop(
                    NodeFailed(
                        f"The node timed out: it was silent for more than {self._timeout:g} s. "
                        "Yield or emit more often, or raise its `timeout`."
                    )
                )

    def _report_busy(self) -> None:
        if pid := self._handle.pid() if isinstance(self._handle, runner.Runner) else self._pid:
            self._long_from = math.inf
            self._call.run.engine.hook.runner_busy(call=self._call, pid=pid)

    def _take(self, frame: Json) -> None:
        if frame["op"] == "log":
            self._call.log(frame["data"])
            return
        if frame["op"] == "tape" and self._taking_emissions:
            try:
                self._call.emissions.feed(frame["data"])
            except NodeFailed as failure:
                self._taking_emissions = False
                self._stop(failure)
        elif frame["op"] in ("save", "load"):
            self._move(frame)
        elif frame["op"] == "moved" and self._moving:
            note_transfer(self._call, self._moving, frame)
            self._hand_over(self._moving, frame)
            self._moving = None
        if self._failure is None:
            self._deadline = math.inf if self._moving else time.monotonic() + self._timeout

    def _move(self, request: Json) -> None:
        if self._machine is None:
            answer = move_here(self._call, request)
        else:
            answer = order_transfer(self._call, self._machine, request)
            self._moving = request if answer["op"] == "transfer" else None
        self._handle.send(answer)
        if not self._moving:
            self._hand_over(request, answer)

    def _hand_over(self, request: Json, outcome: Json) -> None:
        """A request that names a plugin waits for a second answer, which is that plugin's."""
        if "plugin" in request:
            if not self._taking_emissions:  # what the plugin knows of them is out of date
                outcome = {"error": str(self._failure)}
            self._handle.send(hand_over(self._call, request, outcome))

    def _stop(self, failure: NodeFailed) -> None:
        if self._failure is None:
            self._failure = failure
            self._deadline = time.monotonic() + self._grace + KILL_PATIENCE
            self._handle.stop(self._grace)


def _death(code: int | None) -> str:
    if code is None:
        return "The node's process was lost, because the process that started it died."
    if code >= 0:
        return f"The node's process exited with code {code} before the node returned."
    name = signal.Signals(-code).name if -code in tuple(signal.Signals) else f"signal {-code}"
    hint = " That is often the kernel's answer to running out of memory." * (name == "SIGKILL")
    return f"The node's process was killed by {name}.{hint}"
