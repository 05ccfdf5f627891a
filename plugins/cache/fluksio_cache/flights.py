"""Equal work in flight executes once: its key is held until the result can be looked up."""

import threading
from contextlib import suppress
from functools import partial

from fluksio_core.errors import Unavailable
from fluksio_core.runs.calls import NodeCall
from fluksio_core.store.locks import Locks

TICK = 0.02


class Flight:
    def __init__(self, call: NodeCall) -> None:
        self.call = call
        self.awaited = self.finished = False
        self.over = threading.Lock()  # held for as long as the flight lasts; lighter than an Event
        self.over.acquire()


class Flights:
    def __init__(self, locks: Locks) -> None:
        self._locks = locks
        self._flights: dict[str, Flight] = {}

    def take(self, call: NodeCall) -> bool:
        """Take the call's key, or wait until whoever has it is done and return False.

        Either way the history may have the result by now.
        """
        key, own = call.cache_key, Flight(call)
        flight = self._flights.setdefault(key, own)
        if flight is not own:
            self._await(call, flight)
            return False
        if not self._locks.try_acquire(key):
            with call.waiting(
                f"Another executor is executing {call.node.id}.", keep_slot=not call.node.routed
            ):
                while not (call.run.stop.wait(TICK) or self._locks.try_acquire(key)):
                    pass
        return True

    def _await(self, call: NodeCall, flight: Flight) -> None:
        flight.awaited = True
        if flight.finished:
            flight.call.run.recorder.flush()
        reason = f"Run {flight.call.run.id} is executing the same work as {call.node.id}."
        with call.waiting(reason, keep_slot=not call.node.routed):
            while not call.stopped:
                if flight.over.acquire(timeout=TICK):
                    flight.over.release()
                    return

    def owner(self, key: str) -> NodeCall | None:
        flight = self._flights.get(key)
        return flight.call if flight else None

    def land(self, call: NodeCall, *, recorded: bool) -> None:
        flight = self._flights.get(call.cache_key)
        if flight is None or flight.call is not call:
            return
        if not recorded:
            self._release(flight)
            return
        call.run.recorder.when_written(partial(self._release, flight))
        flight.finished = True
        if flight.awaited:
            with suppress(Unavailable):  # the next flush will do
                call.run.recorder.flush()

    def _release(self, flight: Flight) -> None:
        self._locks.release(flight.call.cache_key)
        del self._flights[flight.call.cache_key]
        flight.over.release()
