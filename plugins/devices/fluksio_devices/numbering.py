"""The transport may lose messages, and a call must never go on with a hole in its frames."""

import threading
from collections import Counter

from fluksio_core.encoding import Json
from fluksio_core.interfaces import Transport


class Numbering:
    """Numbers what goes to each topic, and checks the numbers of what each sender sends."""

    def __init__(self, transport: Transport, sender: str) -> None:
        self._transport, self._sender = transport, sender
        self._sent: Counter[str] = Counter()
        self._heard: Counter[str] = Counter()
        self._lock = threading.RLock()

    def publish(self, topic: str, message: Json) -> None:
        with self._lock:
            self._sent[topic] += 1
            self._transport.publish(topic, message | {"from": self._sender, "n": self._sent[topic]})

    def in_order(self, message: Json) -> bool:
        self._heard[message["from"]] += 1
        return bool(self._heard[message["from"]] == message["n"])
