"""An in-memory broker for Celery that wakes its consumer, where kombu's own polls each second."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from kombu.transport import virtual

from fluksio_core.executor.dispatch import ROUTED, SINGLE, SWEEP


class Mailbox:
    """One engine's queue. It hands a run over only when there is room for it."""

    def __init__(self) -> None:
        self.has_room: Callable[[], bool] = lambda: False
        self._lanes: dict[int, deque[Any]] = {lane: deque() for lane in (SINGLE, SWEEP, ROUTED)}
        self._changed = threading.Condition()
        self._closed = False

    def __len__(self) -> int:
        return len(self._lanes[SINGLE]) + len(self._lanes[SWEEP])

    def put(self, queue: str, message: Any) -> None:
        with self._changed:
            self._lanes[message["properties"]["priority"]].append((message, queue))
            self._changed.notify()

    def _next_lane(self) -> deque[Any]:
        local = self._lanes[SINGLE] or self._lanes[SWEEP]
        return local if local and self.has_room() else self._lanes[ROUTED]

    def get(self, timeout: float | None) -> tuple[Any, str]:
        with self._changed:
            lane = self._changed.wait_for(lambda: self._closed or self._next_lane(), timeout)
            if not lane or lane is True:
                raise TimeoutError
            entry: tuple[Any, str] = lane.popleft()
            return entry

    def wake(self) -> None:
        with self._changed:
            if len(self):
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()


class Channel(virtual.Channel):  # type: ignore[misc]
    do_restore = False
    body_encoding = None

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        self.connection.mailbox.put(queue, message)

    def _size(self, queue: str) -> int:
        return len(self.connection.mailbox)

    def _purge(self, queue: str) -> int:
        return 0


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "memory"

    def __init__(self, client: Any, **options: Any) -> None:
        super().__init__(client, **options)
        self.mailbox: Mailbox = client.transport_options["mailbox"]

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        self._deliver(*self.mailbox.get(timeout))
