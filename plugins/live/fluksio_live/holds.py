"""A port's `interval`: the first passes, and of those that follow too soon the last is kept."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple


class Gate(NamedTuple):
    node: str
    """Its id, which lasts from one version of a flow to the next."""
    message: str
    incoming: bool


class Holds:
    def __init__(
        self, at: Callable[[float, Callable[[], None]], None], let_pass: Callable[[Gate, Any], None]
    ) -> None:
        self._at, self._let_pass = at, let_pass
        self.passed_at: dict[Gate, float] = {}
        self.held: dict[Gate, Any] = {}

    def passes(self, gate: Gate, interval: float, value: Any, hold: bool) -> bool:
        """With `hold` it is left to the timer even if it is due."""
        now, due = time.time(), self.passed_at.get(gate, 0) + interval
        if gate not in self.held:
            if now >= due and not hold:
                self.passed_at[gate] = now
                return True
            self._at(due, partial(self._release, gate))
        self.held[gate] = value
        return False

    def _release(self, gate: Gate) -> None:
        if gate in self.held:
            self.passed_at[gate] = time.time()
            self._let_pass(gate, self.held.pop(gate))

    def release_all(self) -> None:
        for gate in list(self.held):
            self._release(gate)
