"""What a node emits: checked against its ports, stepped, kept as series and announced."""

from __future__ import annotations

import json
import math
import time
from array import array
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from fluksio_core.errors import NodeFailed
from fluksio_core.flows.model import Port
from fluksio_core.flows.values import mismatch, numbers_in
from fluksio_core.runs.series import Points
from fluksio_core.runtime import runner

if TYPE_CHECKING:
    from fluksio_core.runs.calls import NodeCall

RECORD = runner.EMISSION
NOTHING: Any = object()


class Stream:
    """The emissions on one port."""

    def __init__(self, call: NodeCall, port: Port) -> None:
        self._call, self._port = call, port
        self._name = f"{call.run.flow.name}.{port.name}"
        self.count = 0
        self.last: Any = NOTHING
        self._shown_at = -math.inf
        self._held: tuple[int, float, Any] | None = None

    def add(self, times: list[float], values: list[Any]) -> None:
        kinds = set(map(type, values))
        if kinds == {float} or kinds == {int}:
            self._check(values[0], self.count)
            try:
                steps = array("q", range(self.count, self.count + len(values)))
                series = {self._name: Points(steps, array("d", times), array("d", values))}
            except OverflowError:
                raise self._failure("got a number beyond a float's range", self.count) from None
        else:
            series = self._split(times, values)
        call, step = self._call, self.count
        call.run.recorder.add_points(series)
        self._announce(range(step, step + len(values)), times, values)
        self.count += len(values)
        self.last = values[-1]
        call.run.engine.hook.node_emitted(
            call=call, port=self._port, step=step, times=times, values=values
        )

    def _split(self, times: list[float], values: list[Any]) -> dict[str, Points]:
        series: dict[str, Points] = defaultdict(Points)
        for index, (moment, value) in enumerate(zip(times, values, strict=True)):
            step = self.count + index
            try:
                self._check(value, step)
                for name, number in dict(numbers_in(value, self._name)).items():
                    series[name].append(step, moment, float(number))
            except (NodeFailed, OverflowError) as error:
                self._call.run.recorder.add_points(series)  # the good ones before it are kept
                if isinstance(error, NodeFailed):
                    raise
                raise self._failure("got a number beyond a float's range", step) from None
        return series

    def _check(self, value: Any, step: int) -> None:
        if problem := mismatch(self._port.dtype, self._port.item, value):
            raise self._failure(problem, step)

    def _failure(self, problem: str, step: int) -> NodeFailed:
        return NodeFailed(f"Port '{self._port.port}' {problem} (emitted at step {step}).")

    def _announce(self, steps: range, times: list[float], values: list[Any]) -> None:
        if not self._port.interval:
            self._call.announce(self._port, steps.start, times, values)
            return
        for step, moment, value in zip(steps, times, values, strict=True):
            self._held = step, moment, value
            self.release(moment)

    def release(self, now: float) -> None:
        """Show the value that `interval` held back, if its time has come."""
        if self._held and now - self._shown_at >= self._port.interval:
            step, moment, value = self._held
            self._held, self._shown_at = None, now
            self._call.announce(self._port, step, [moment], [value])


class Emissions:
    def __init__(self, call: NodeCall) -> None:
        self._ports = call.node.provides
        self.streams = [Stream(call, port) for port in self._ports]
        self._unread = bytearray()

    def emit(self, port: str, value: Any) -> None:
        """Emit one value. For a node kind that runs in the engine."""
        keys = [declared.port for declared in self._ports]
        if port not in keys:
            raise NodeFailed(f"The node emitted on '{port}', which is not one of its ports.")
        self.streams[keys.index(port)].add([time.time()], [value])

    def feed(self, data: bytes) -> None:
        """Take bytes from a runner's tape, which may end in the middle of an emission."""
        self._unread += data
        batches = self._uniform_batch() or self._mixed_batches()
        failure = None
        for index, (times, values) in batches.items():
            try:
                self.streams[index].add(times, values)
            except NodeFailed as error:
                failure = failure or error
        if failure:
            raise failure

    def _uniform_batch(self) -> dict[int, tuple[list[float], list[Any]]] | None:
        """The usual training loop, floats on the same ports in turn, without a step per point."""
        size = len(self._unread) - len(self._unread) % RECORD.size
        tags = array("q", self._unread[:size])[::3]
        turn = list(dict.fromkeys(tags[: len(self._ports)]))
        if not turn or any(tag % 4 != runner.FLOAT for tag in turn):
            return None
        if tags != (array("q", turn) * (len(tags) // len(turn) + 1))[: len(tags)]:
            return None
        numbers, period = array("d", self._unread[:size]), 3 * len(turn)
        del self._unread[:size]
        return {
            tag // 4: (numbers[3 * i + 1 :: period].tolist(), numbers[3 * i + 2 :: period].tolist())
            for i, tag in enumerate(turn)
        }

    def _mixed_batches(self) -> dict[int, tuple[list[float], list[Any]]]:
        batches: dict[int, tuple[list[float], list[Any]]] = defaultdict(lambda: ([], []))
        unread, start = self._unread, 0
        while (end := start + RECORD.size) <= len(unread):
            tag, moment, value = RECORD.unpack_from(unread, start)
            if tag % 4 == runner.INT:
                value = int(value)
            elif tag % 4 == runner.JSON:
                text_start, end = end, end + int(value)
                if end > len(unread):
                    break
                value = json.loads(unread[text_start:end].decode())
            times, values = batches[tag // 4]
            times.append(moment)
            values.append(value)
            start = end
        del unread[:start]
        return batches

    def release(self, now: float) -> None:
        for stream in self.streams:
            stream.release(now)

    def last_values(self) -> dict[str, Any]:
        pairs = zip(self._ports, self.streams, strict=True)
        return {port.port: stream.last for port, stream in pairs if stream.last is not NOTHING}
