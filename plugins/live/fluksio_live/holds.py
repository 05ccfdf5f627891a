"""A port's `interval`: the first passes, and of those that follow too soon the last is kept."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any


class Holds:
    def __init__(self, at: Callable[[float, Callable[[], None]], None]) -> None:
        self._at = at
        self._passed_at: dict[Any, float] = {}
        self._held: dict[Any, Callable[[], None]] = {}

    def passes(self, key: Any, interval: float, later: Callable[[], None], hold: bool) -> bool:
        """With `hold` it is left to the timer even if it is due."""
        now, due = time.time(), self._passed_at.get(key, 0) + interval
        if key not in self._held:
            if now >= due and not hold:
                self._passed_at[key] = now
                return True
            self._at(due, partial(self._release, key))
        self._held[key] = later
        return False

    def _release(self, key: Any) -> None:
        if later := self._held.pop(key, None):
            self._passed_at[key] = time.time()
            later()

    def release_all(self) -> None:
        for key in list(self._held):
            self._release(key)
