"""An in-memory broker for Celery that wakes its consumer, where kombu's own polls each second.

It leans on kombu's virtual transport, which is why setup.cfg bounds Celery's version.
"""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from kombu.transport import virtual

URGENT, BULK = 0, 6


class Mailbox:
    """One engine's queue. A message is handed over only when `admit` has made room for it."""

    def __init__(self, admit: Callable[[], bool]) -> None:
        self._admit = admit
        self._lanes: tuple[deque[Any], deque[Any]] = (deque(), deque())
        self._changed = threading.Condition()
        self._closed = False

    def put(self, queue: str, message: Any) -> None:
        with self._changed:
            self._lanes[message["properties"].get("priority") == BULK].append((message, queue))
            self._changed.notify()

    def get(self, timeout: float | None) -> tuple[Any, str]:
        def ready() -> bool:
            return self._closed or (any(self._lanes) and self._admit())

        with self._changed:
            if not self._changed.wait_for(ready, timeout) or self._closed:
                raise TimeoutError
            entry: tuple[Any, str] = (self._lanes[0] or self._lanes[1]).popleft()
            return entry

    def wake(self) -> None:
        with self._changed:
            if any(self._lanes):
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
