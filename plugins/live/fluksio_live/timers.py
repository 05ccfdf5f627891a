"""Calls functions at moments of the wall clock, on one thread that starts when it is needed."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)
RECHECK = 5.0  # the clock may be set, or the machine asleep


class Timers:
    def __init__(self) -> None:
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="timers", daemon=True)
        self._closed = False

    def at(self, moment: float, work: Callable[[], None]) -> None:
        with self._changed:
            heapq.heappush(self._due, (moment, next(self._numbers), work))
            if self._thread.ident is None:
                self._thread.start()
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _run(self) -> None:
        while work := self._next():
            try:
                work()
            except Exception:
                log.exception("A timer of a live flow failed")

    def _next(self) -> Callable[[], None] | None:
        with self._changed:
            while not self._closed:
                left = self._due[0][0] - time.time() if self._due else RECHECK
                if left <= 0:
                    return heapq.heappop(self._due)[2]
                self._changed.wait(min(left, RECHECK))
        return None
