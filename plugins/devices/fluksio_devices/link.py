"""Holds one worker's socket, and relays between it and the executors over the transport."""

import logging
import os
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.runtime import runner
from fluksio_devices.frames import Malformed, Unsupported, read_frame, read_hello
from fluksio_devices.numbering import Numbering
from fluksio_devices.roster import ROSTER, Roster
from fluksio_devices.worker import to_executor, to_worker

log = logging.getLogger(__name__)
BEAT = 1.0
SILENCE = 10.0
MOST_UNACKNOWLEDGED = 64 << 20


class Link:
    def __init__(self, engine: Engine, roster: Roster, connection: Any, token: str) -> None:
        self._engine, self._roster, self._connection = engine, roster, connection
        self._state: Json = {
            "id": os.urandom(8).hex(),
            "secret": os.urandom(16).hex(),
            "token": token,
        }
        self._outbox: SimpleQueue[Json | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._unacknowledged: dict[str, int] = {}  # by open channel
        self._calls: set[str] = set()
        self._numbering = Numbering(engine.transport, self._state["id"])
        self._executors: dict[str, float] = {}  # when each was last heard
        self._dropped = ""
        self._left = False

    def serve(self, still_allowed: Callable[[], object]) -> None:
        connection = self._connection
        connection.max_message_size, connection.receive_bytes = runner.MAX_WIRE, 1 << 18
        try:
            hello = read_hello(connection.receive(SILENCE))
        except Unsupported as error:
            connection.send(runner.encode({"op": "refused", "detail": str(error)}))
            return
        name = self._roster.name_for(
            hello["name"] or self._state["token"], hello["agent"], self._state["token"]
        )
        self._state |= hello | {"name": name, "attached_at": time.time(), "draining": False}
        unsubscribe = self._engine.transport.subscribe(to_worker(self._state["id"]), self._hear)
        writer = threading.Thread(target=self._write, name="worker-link", daemon=True)
        writer.start()
        self._outbox.put({"op": "welcome", "name": name})
        try:
            self._listen(still_allowed)
        except Malformed as error:
            log.warning("Worker '%s' was disconnected: %s.", name, error)
        finally:
            unsubscribe()
            with self._lock:
                self._left = True
                self._engine.transport.publish(ROSTER, {"op": "left", "id": self._state["id"]})
            self._outbox.put(None)
            writer.join(1)

    def _listen(self, still_allowed: Callable[[], object]) -> None:
        heard, told = time.monotonic(), 0.0
        while not self._engine.closed:
            if self._dropped or time.monotonic() - heard > SILENCE:
                raise Malformed(self._dropped or "it has gone silent")
            if time.monotonic() - told >= BEAT:
                told = time.monotonic()
                if not still_allowed():
                    self._outbox.put(
                        {"op": "refused", "detail": "This worker's token was revoked."}
                    )
                    return
                self._beat()
            if (message := self._connection.receive(0.25)) is not None:
                heard = time.monotonic()
                self._take(read_frame(message))

    def _beat(self) -> None:
        self._outbox.put({"op": "beat"})
        for executor, heard in list(self._executors.items()):
            if time.monotonic() - heard < SILENCE:  # its number shows whether the last frame came
                self._numbering.publish(to_executor(executor), {"op": "beat", "channel": ""})
            else:
                self._calls -= {call for call in list(self._calls) if call.startswith(executor)}
        self._announce()

    def _announce(self) -> None:
        with self._lock:
            if not self._left:
                state = self._state | {"in_flight": len(self._calls), "last_seen": time.time()}
                self._engine.transport.publish(ROSTER, {"op": "present", "worker": state})

    def _take(self, frame: Json) -> None:
        if frame["op"] == "draining":
            self._state["draining"] = True
            self._announce()
            self._outbox.put({"op": "drained"})
        if frame["op"] in ("beat", "draining"):
            return
        channel = frame["channel"]
        with self._lock:
            if channel not in self._unacknowledged:
                return  # closed while this was on its way
            self._unacknowledged[channel] += len(frame["data"]) if frame["op"] != "frame" else 0
            if self._unacknowledged[channel] > MOST_UNACKNOWLEDGED:
                raise Malformed("it sent more than the engine had room for")
        if frame["op"] == "frame" and frame["frame"]["op"] in ("done", "again", "exit"):
            self._count(channel, calling=False)
        self._numbering.publish(to_executor(channel.partition("/")[0]), frame)

    def _count(self, channel: str, *, calling: bool) -> None:
        if calling != (channel in self._calls):
            (self._calls.add if calling else self._calls.discard)(channel)
            self._announce()

    def _hear(self, message: Json) -> None:
        """From an executor, for the worker."""
        op, channel = message["op"], message.get("channel", "")
        if op == "drop" or not self._numbering.in_order(message):
            self._dropped = message.get("reason", "some frames for it were lost")
        if self._dropped:
            return
        self._executors[message["from"]] = time.monotonic()
        with self._lock:
            if op in ("fork", "files"):
                self._unacknowledged.setdefault(channel, 0)
            elif op == "close":
                self._unacknowledged.pop(channel, None)
            elif op == "acknowledge" and channel in self._unacknowledged:
                self._unacknowledged[channel] -= message["size"]
        if op == "close" or (op == "send" and message["frame"]["op"] == "call"):
            self._count(channel, calling=op == "send")
        self._outbox.put(message)

    def _write(self) -> None:
        """On a thread, because sending to a frozen worker blocks."""
        try:
            while (frame := self._outbox.get()) is not None:
                header = {key: value for key, value in frame.items() if key != "data"}
                self._connection.send(runner.encode(header) + frame.get("data", b""))
        except Exception as error:
            self._dropped = f"sending to it failed ({error})"
