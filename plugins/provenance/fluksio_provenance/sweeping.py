"""Frees what a run has discarded, such as a superseded checkpoint, while the run goes on.

`gc` cannot, since it does not know what a running node has saved and still needs.
"""

import logging
import threading
import time

from fluksio_core.engine import Engine
from fluksio_core.errors import Conflict, Unavailable
from fluksio_provenance.claims import Claims
from fluksio_provenance.references import referenced

log = logging.getLogger(__name__)
SHORTEST_PAUSE = 1.0
REST = 50
"""Looking for references reads the whole database, so it rests this many times as long."""


class Sweeper:
    def __init__(self, engine: Engine, claims: Claims) -> None:
        self._engine, self._claims = engine, claims
        self._discarded: set[str] = set()
        self._stopped, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None

    def add(self, digest: str) -> None:
        with self._lock:
            self._discarded.add(digest)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="sweeper", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _work(self) -> None:
        # By the time at which each was taken up: a blob that is saved anew after that is another's.
        due: dict[str, float] = {}
        pause, last = SHORTEST_PAUSE, False
        while not last:
            last, pause = self._stopped.wait(pause), SHORTEST_PAUSE
            try:
                if self._discarded:
                    now = self._claims.now()
                    with self._lock:
                        due |= dict.fromkeys(self._discarded, now)
                        self._discarded.clear()
                if due and self._engine.artifacts.collectable:
                    began = time.monotonic()
                    in_use = referenced(self._engine)
                    pause += REST * (time.monotonic() - began)
                    with self._engine.artifacts.alone(0):
                        self._claims.free_unshared({d: due[d] for d in due.keys() - in_use})
                due = {}
            except (Conflict, Unavailable) as error:  # a backup, say; they are tried again
                log.debug("Discarded artifacts could not be freed yet: %s", error)
