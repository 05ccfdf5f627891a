"""Bounds how many runs work on this machine's CPUs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Slots:
    def __init__(self, capacity: int) -> None:
        self._free, self._returning = capacity, 0
        self._changed = threading.Condition()
        self.open = True
        self.on_free: Callable[[], None] = lambda: None

    def has_room(self) -> bool:
        """Whether a new run may start. Runs that are coming back go first."""
        return self.open and self._free > self._returning

    def occupy(self) -> None:
        with self._changed:
            self._free -= 1

    def take(self, stop: threading.Event) -> bool:
        with self._changed:
            self._returning += 1
            while self._free <= 0 and not stop.is_set():
                self._changed.wait(0.1)
            self._returning -= 1
            taken = self._free > 0
            self._free -= taken
            return taken

    def give_back(self) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify()
        self.on_free()


class Slot:
    """One run's slot. The run lets go of it while all its nodes are away: waiting, or elsewhere."""

    def __init__(self, slots: Slots, *, held: bool) -> None:
        self._slots = slots
        self._held, self._here, self._away = held, 0, 0
        self._lock, self._taking = threading.Lock(), threading.Lock()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._count(+1)
        try:
            yield
        finally:
            self._count(-1)

    @contextmanager
    def away(self) -> Iterator[None]:
        self._count(-1, away=+1)
        try:
            yield
        finally:
            self._count(+1, away=-1)

    def hold(self, stop: threading.Event) -> None:
        with self._taking:  # not the other lock, which nodes that go elsewhere need meanwhile
            if not self._held and self._slots.take(stop):
                self._held = True

    def release(self) -> None:
        with self._lock:
            self._let_go()

    def _count(self, here: int, away: int = 0) -> None:
        with self._lock:
            self._here += here
            self._away += away
            if self._away and not self._here:
                self._let_go()

    def _let_go(self) -> None:
        if self._held:
            self._held = False
            self._slots.give_back()
