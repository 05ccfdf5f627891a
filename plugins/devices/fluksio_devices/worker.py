"""An attached worker as an executor uses it: a `Machine`, whose handles send frames."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import MachineGone, NodeFailed
from fluksio_core.runtime import runner
from fluksio_devices.numbering import Numbering
from fluksio_devices.tokens import issue_ticket

ACKNOWLEDGE_AT = 1 << 20
FILES_PATIENCE = 300.0
_numbers = count()


def to_worker(worker_id: str) -> str:
    return f"worker {worker_id}"


def to_executor(executor_id: str) -> str:
    return f"executor {executor_id}"


class Worker:
    def __init__(self, engine: Engine, state: Json, remove: Callable[[str], None]) -> None:
        self._engine, self._remove = engine, remove
        self.state, self.heard = state, time.monotonic()
        self.id: str = state["id"]
        self.name: str = state["name"]
        self.folder: str = state["folder"]
        self.scratch: str = state["scratch"]
        self.gone = False
        self._numbering = Numbering(engine.transport, engine.presence.id)
        self.channels: dict[str, Channel] = {}

    def send(self, op: str, channel: str, **details: Any) -> None:
        if not self.gone:
            self._numbering.publish(to_worker(self.id), {"op": op, "channel": channel, **details})

    def new_name(self) -> str:
        if self.gone:
            raise MachineGone
        return f"{self._engine.presence.id}/{next(_numbers)}"

    def deliver(self, message: Json) -> None:
        if not self._numbering.in_order(message):
            self.drop("some of its frames were lost")
        elif channel := self.channels.get(message["channel"]):
            inner = message["frame"] if message["op"] == "frame" else message
            channel.inbox.put(inner)

    def reassure(self) -> None:
        """The agent ends the runners of an executor that it no longer hears."""
        self.send("beat", f"{self._engine.presence.id}/0")

    def lose(self) -> None:
        self.gone = True
        for channel in list(self.channels.values()):
            channel.lose()

    def drop(self, reason: str) -> None:
        self.send("drop", "", reason=reason)
        self._remove(self.id)

    def start_template(self, setup: Json) -> RemoteTemplate:
        return RemoteTemplate(self, setup)

    def put_files(self, files: dict[str, str], read: Callable[[str], bytes]) -> None:
        channel = Channel(self)
        try:
            for _ in range(2):
                self.send("files", channel.name, files=files)
                if not (lacking := self._lacking(channel)):
                    return
                for digest in set(files.values()).intersection(map(str, lacking)):
                    self.send("blob", channel.name, digest=digest, data=read(digest))
        finally:
            channel.close()
        raise NodeFailed(f"Worker '{self.name}' did not keep the code that it was sent.")

    def _lacking(self, channel: Channel) -> list[Any]:
        try:
            answer = channel.inbox.get(timeout=FILES_PATIENCE)
        except Empty:
            self.drop("it did not answer")
        if self.gone:
            raise MachineGone
        if answer["op"] != "lacks":
            raise NodeFailed(
                f"Worker '{self.name}' could not store the code. {answer.get('reason')}"
            )
        return list(answer["digests"])

    def transfer(self, request: Json, digest: str) -> Json:
        method = "PUT" if request["op"] == "save" else "GET"
        ticket = issue_ticket(self.id, self.state["secret"], method, digest)
        return {"op": "transfer", "request": request, "ticket": ticket}

    def remove(self, path: str) -> None:
        self.send("remove", f"{self._engine.presence.id}/0", path=path)


class RemoteTemplate:
    def __init__(self, worker: Worker, setup: Json) -> None:
        self._worker, self._name = worker, worker.new_name()
        self.broken = False
        worker.send("template", self._name, setup=setup)

    def prepare(self, frame: Json) -> None:
        self._worker.send("prepare", self._name, frame=frame)

    def fork(self) -> Channel:
        if self.broken:
            raise ConnectionError
        channel = Channel(self._worker, self)
        self._worker.send("fork", channel.name, template=self._name)
        return channel

    def retire(self) -> None:
        self._worker.send("close", self._name)

    def ended(self) -> bool:
        return True  # the agent waits for it

    def end(self) -> None:
        pass


class Channel:
    """A runner on the worker, with the methods of a local `runner.Runner`."""

    def __init__(self, worker: Worker, template: RemoteTemplate | None = None) -> None:
        self._worker, self._template, self.name = worker, template, worker.new_name()
        self.inbox: SimpleQueue[Json] = SimpleQueue()
        self._unacknowledged = 0
        worker.channels[self.name] = self
        if worker.gone:
            self.lose()

    def lose(self) -> None:
        reason = f"worker went away mid-call ({self._worker.name}). Retry the run."
        self.inbox.put({"op": "exit", "code": None, "reason": reason})

    def send(self, frame: Json) -> None:
        self._worker.send("send", self.name, frame=frame)

    def receive(self, timeout: float = runner.Runner.TICK_MS / 1000) -> list[Json]:
        frames: list[Json] = []
        with suppress(Empty):
            frames.append(self.inbox.get(timeout=timeout))
            while len(frames) < 64 and frames[-1]["op"] in ("log", "tape"):
                frames.append(self.inbox.get_nowait())
        self._unacknowledged += sum(len(f["data"]) for f in frames if f["op"] in ("log", "tape"))
        if self._unacknowledged >= ACKNOWLEDGE_AT:
            self._worker.send("acknowledge", self.name, size=self._unacknowledged)
            self._unacknowledged = 0
        if frames and frames[-1]["op"] == "exit" and frames[-1]["code"] is None and self._template:
            self._template.broken = True
        return frames

    def alive(self) -> bool:
        return not self.receive(0)

    def stop(self, grace: float) -> None:
        self._worker.send("stop", self.name, grace=grace)

    def close(self) -> None:
        if self._worker.channels.pop(self.name, None):
            self._worker.send("close", self.name)
