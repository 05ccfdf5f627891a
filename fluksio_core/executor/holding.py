"""Runs that stay queued until a plugin lets them through. They hold no thread and no slot."""

import threading
from collections import deque

from fluksio_core.store.database import Row


class Held:
    """A line per flow, and another for its sweeps. Only the first of a line is asked about."""

    def __init__(self) -> None:
        self._lines: dict[tuple[bool, str], deque[str]] = {}
        self._members: set[str] = set()
        self._lock = threading.Lock()
        self.generation = 0
        """Grows whenever the answer may have changed."""

    def add(self, row: Row, *, first: bool) -> None:
        with self._lock:
            if row["id"] in self._members:
                return
            self._members.add(row["id"])
            line = self._lines.setdefault((bool(row["group_id"]), row["flow_digest"]), deque())
            line.insert(0 if first else len(line), row["id"])

    def count(self, flow_digest: str) -> int:
        return sum(len(self._lines.get((sweep, flow_digest), ())) for sweep in (False, True))

    def take_firsts(self) -> list[str]:
        with self._lock:
            firsts = [self._lines[key].popleft() for key in sorted(self._lines)]
            self._members.difference_update(firsts)
            self._lines = {key: line for key, line in self._lines.items() if line}
        return firsts
