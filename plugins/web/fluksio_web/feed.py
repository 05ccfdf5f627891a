"""One listener's share of the engine's events. A slow listener loses events and slows nobody."""

import threading
from collections.abc import Collection, Iterator
from typing import Self

from fluksio_core.encoding import Json
from fluksio_core.interfaces import Transport
from fluksio_core.transport import EVENTS

# In values; a log's text counts one for every 100 characters.
MAX_BACKLOG = 250_000


class Feed:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._backlog: list[Json] = []
        self._weight = self._missed = 0
        self._changed = threading.Condition()
        self.narrow()

    def narrow(
        self,
        flow: str = "",
        runs: Collection[str] = (),
        types: Collection[str] = (),
        of: str = "",
        names: Collection[str] = (),
    ) -> None:
        """`of` is "runs" or "live", to hear only of those; `names` the messages, of values."""
        self._flow, self._runs, self._types, self._of = flow, set(runs), set(types), of
        self._names = set(names)

    def __enter__(self) -> Self:
        self._unsubscribe = self._transport.subscribe(EVENTS, self._hear)
        return self

    def __exit__(self, *exception: object) -> None:
        self._unsubscribe()

    def _hear(self, event: Json) -> None:
        if (
            (self._flow and event.get("flow") != self._flow)
            or (self._runs and event.get("run") not in self._runs)
            or (self._types and event["type"] not in self._types)
            or (self._of and self._of != ("runs" if event.get("run") else "live"))
            or (self._names and event["type"] == "values" and event["name"] not in self._names)
        ):
            return
        weight = 1 + len(event.get("values", ())) + len(event.get("text", "")) // 100
        bulky = event["type"] in ("values", "node_log")
        with self._changed:
            # What starts and ends has room of its own, so that a flood cannot crowd it out.
            if self._weight > MAX_BACKLOG * (1 if bulky else 2):
                self._missed += 1
                return
            self._weight += weight
            self._backlog.append(event)
            self._changed.notify()

    def take(self, timeout: float) -> list[Json]:
        """The events so far, waiting for the first. A `gap` event says that some were dropped."""
        with self._changed:
            self._changed.wait_for(lambda: self._backlog, timeout)
            events, self._backlog, self._weight = self._backlog, [], 0
            if self._missed:
                events.append({"type": "gap", "ts": events[-1]["ts"], "missed": self._missed})
                self._missed = 0
            return events


def one_by_one(events: list[Json]) -> Iterator[Json]:
    """Turn each batch of values into the socket's `message_value` events."""
    for event in events:
        if event["type"] != "values":
            yield event
            continue
        shared = {"type": "message_value"} | {key: event[key] for key in ("flow", "run", "name")}
        for index, (moment, value) in enumerate(zip(event["times"], event["values"], strict=True)):
            step = None if event["step"] is None else event["step"] + index
            yield shared | {"ts": moment, "step": step, "value": value}
