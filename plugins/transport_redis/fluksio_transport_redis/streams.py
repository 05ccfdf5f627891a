"""A stream per topic. Subscribers in this process hear at once, and Redis is for the others."""

import json
import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid
from fluksio_core.transport import EVENTS, FINISHES, InProcessTransport

log = logging.getLogger(__name__)
PREFIX = "fluksio:"
KEPT_MS = 10_000
EXPIRY_SECONDS = 60
MOST_UNSENT = 20_000
EVENTS_LINGER = 0.01  # a run's events come in bursts, and nobody waits on one


class StreamsTransport:
    def __init__(self, url: str) -> None:
        try:
            self._redis: Any = Redis.from_url(
                url,
                socket_timeout=5,
                socket_connect_timeout=5,
                retry=Retry(NoBackoff(), 0),
                protocol=2,
            )
        except ValueError as error:
            raise Invalid(f"The broker URL is not usable: {error}.") from None
        self._id = os.urandom(8).hex()
        self._local = InProcessTransport()
        self._changed = threading.Condition()
        self._unsent: list[tuple[str, Json]] = []
        self._urgent = self._closed = False
        # Writing to this process's own stream makes the reader take in new subscriptions.
        self._own = f"process {self._id}"
        self._positions: dict[str, bytes] = {self._own: b"0"}
        self._listeners: dict[str, int] = defaultdict(int)
        self._newest_ms, self._last_finish = 0, 0.0
        self._writer = threading.Thread(target=self._write, name="streams-out", daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, name="streams-in", daemon=True).start()

    def publish(self, topic: str, message: Json) -> None:
        self._enqueue(topic, message)
        self._local.publish(topic, message)

    def _enqueue(self, topic: str, message: Json) -> None:
        with self._changed:
            if len(self._unsent) < MOST_UNSENT:
                self._unsent.append((topic, message))
                self._urgent = self._urgent or self._is_urgent(topic)
                if self._urgent or len(self._unsent) == 1:
                    self._changed.notify()

    def _is_urgent(self, topic: str) -> bool:
        if topic != FINISHES:
            return topic != EVENTS
        previous, self._last_finish = self._last_finish, time.monotonic()
        return self._last_finish - previous > EVENTS_LINGER  # a sweep's ends travel together

    def subscribe(self, topic: str, receive: Callable[[Json], None]) -> Callable[[], None]:
        forget = self._local.subscribe(topic, receive)
        position = b"0"
        with suppress(RedisError):
            position = next(iter(self._redis.xrevrange(PREFIX + topic, count=1)), [position])[0]
        with self._changed:
            self._listeners[topic] += 1
            self._positions.setdefault(topic, position)
        self._enqueue(self._own, {})

        def unsubscribe() -> None:
            forget()
            with self._changed:
                self._listeners[topic] -= 1
                if not self._listeners[topic]:
                    del self._listeners[topic], self._positions[topic]

        return unsubscribe

    def close(self) -> None:
        self._closed = True
        self._enqueue(self._own, {})
        self._writer.join(2)

    def _write(self) -> None:
        while not self._closed or self._unsent:
            with self._changed:
                self._changed.wait_for(lambda: self._unsent)
                self._changed.wait_for(lambda: self._urgent, EVENTS_LINGER)
                unsent, self._unsent, self._urgent = self._unsent, [], False
            with suppress(RedisError):  # the reader has said so already
                self._append(unsent)

    def _append(self, unsent: list[tuple[str, Json]]) -> None:
        """One entry for each topic: the messages as JSON, and their bytes in a field apart."""
        batches: dict[str, list[Json]] = defaultdict(list)
        for topic, message in unsent:
            batches[topic].append(message)
        pipeline = self._redis.pipeline(transaction=False)
        for topic, messages in batches.items():
            data = b"".join(message.get("data", b"") for message in messages)
            sized = [m | {"data": len(m["data"])} if "data" in m else m for m in messages]
            entry = {"from": self._id, "messages": encoding.dump(sized), "data": data}
            oldest = max(0, self._newest_ms - KEPT_MS)
            pipeline.xadd(PREFIX + topic, entry, minid=oldest, approximate=False)
            pipeline.expire(PREFIX + topic, EXPIRY_SECONDS)
        self._newest_ms = int(pipeline.execute()[0].partition(b"-")[0])

    def _read(self) -> None:
        failing = False
        while not self._closed:
            with self._changed:
                wanted = {PREFIX + topic: position for topic, position in self._positions.items()}
            try:
                streams, failing = self._redis.xread(wanted, count=100, block=2000), False
            except RedisError as error:
                if not failing:
                    log.warning("Redis does not answer (%s). Trying again.", error)
                streams, failing = [], True
                time.sleep(0.25)
            for stream, entries in streams:
                self._deliver(stream.decode().removeprefix(PREFIX), entries)

    def _deliver(self, topic: str, entries: list[tuple[bytes, dict[bytes, bytes]]]) -> None:
        with self._changed:
            if topic in self._positions:
                self._positions[topic] = entries[-1][0]
        for _, entry in entries:
            start = 0
            for message in (
                json.loads(entry[b"messages"]) if entry[b"from"].decode() != self._id else ()
            ):
                if "data" in message:
                    end = start + message["data"]
                    message["data"], start = entry[b"data"][start:end], end
                try:
                    self._local.publish(topic, message)
                except Exception:
                    log.exception("A listener failed on a message of the topic %s", topic)
