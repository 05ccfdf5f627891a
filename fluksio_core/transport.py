"""The transport of an engine that is one process."""

import threading
from collections.abc import Callable

from fluksio_core.encoding import Json

EVENTS = "events"
FINISHES = "finishes"  # the one kind of event that every process needs
CANCELS = "cancels"


class InProcessTransport:
    def __init__(self) -> None:
        # Tuples are replaced, never changed, so that publishing needs no lock.
        self._receivers: dict[str, tuple[Callable[[Json], None], ...]] = {}
        self._lock = threading.Lock()

    def publish(self, topic: str, message: Json) -> None:
        for receive in self._receivers.get(topic, ()):
            receive(message)

    def subscribe(self, topic: str, receive: Callable[[Json], None]) -> Callable[[], None]:
        def unsubscribe() -> None:
            with self._lock:
                self._receivers[topic] = tuple(
                    r for r in self._receivers[topic] if r is not receive
                )

        with self._lock:
            self._receivers[topic] = (*self._receivers.get(topic, ()), receive)
        return unsubscribe

    def close(self) -> None:
        pass
