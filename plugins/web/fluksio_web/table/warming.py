"""Lets the index catch up while the engine is quiet, so that a first look finds little to read."""

import threading
from contextlib import suppress

from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Unavailable
from fluksio_core.transport import EVENTS
from fluksio_web.table.index import RunIndex

QUIET_SECONDS = 1.0


class Warmer:
    """Only speed depends on it: every look catches up for itself."""

    def __init__(self, engine: Engine, index: RunIndex) -> None:
        self._engine, self._index = engine, index
        self._stirred = False

    def start(self) -> None:
        self._wait()
        self._engine.transport.subscribe(EVENTS, self._hear)

    def _hear(self, event: Json) -> None:
        if event["type"] == "run_finished":
            self._stirred = True
            if not self._timer.is_alive():
                self._wait()

    def _wait(self) -> None:
        self._stirred = False
        timer = threading.Timer(QUIET_SECONDS, self._wake)
        timer.daemon = True
        timer.start()
        self._timer = timer

    def _wake(self) -> None:
        if not (self._stirred or self._engine.closed):
            with suppress(Unavailable):
                self._index.catch_up()
        if self._stirred and not self._engine.closed:
            self._wait()
