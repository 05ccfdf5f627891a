"""The background work of a process: flushing records, refreshing leases, tidying up."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from fluksio_core.errors import Unavailable
from fluksio_core.executor.leases import Leases
from fluksio_core.runs.calls import ActiveRun
from fluksio_core.store.statistics import analyse_outgrown

if TYPE_CHECKING:
    from fluksio_core.engine import Engine

log = logging.getLogger(__name__)
FLUSH_INTERVAL = 0.1
LEASE_INTERVAL = 1.0
TIDY_INTERVAL = 2.0


def attempt(work: Callable[[], None]) -> None:
    try:
        work()
    except Unavailable as error:
        log.warning("%s", error)
    except Exception:
        log.exception("Background work failed, and will be tried again")


class Keeper:
    """Each job has its own thread, so that a slow write never costs a lease."""

    def __init__(self, engine: Engine, leases: Leases, is_driven: Callable[[str], bool]) -> None:
        self._engine, self._leases, self._is_driven = engine, leases, is_driven
        self.active: dict[str, ActiveRun] = {}
        self._busy, self._stopped = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._unconfirmed_since: float | None = None

    def start(self, also_tidy: Callable[[], None]) -> None:
        def tidy() -> None:
            attempt(self.abandon_orphans)
            also_tidy()

        jobs = [
            (self._flush, FLUSH_INTERVAL),
            (self._refresh, LEASE_INTERVAL),
            (self._stop_if_cut_off, LEASE_INTERVAL),
            (tidy, TIDY_INTERVAL),
        ]
        if self._engine.database.shared:
            analyse = partial(analyse_outgrown, self._engine.database, self._engine.tables)
            jobs.append((analyse, TIDY_INTERVAL))
        for job, interval in jobs:
            thread = threading.Thread(target=self._repeat, args=(job, interval), daemon=True)
            thread.start()
            self._threads.append(thread)

    def stop(self) -> None:
        self._stopped.set()
        self._busy.set()
        for thread in self._threads:
            thread.join(2)

    def add(self, run: ActiveRun) -> None:
        self.active[run.id] = run
        if not self._busy.is_set():
            self._busy.set()

    def _repeat(self, job: Callable[[], None], interval: float) -> None:
        while not self._stopped.wait(interval):
            attempt(job)

    def _flush(self) -> None:
        for run in list(self.active.values()):
            attempt(run.recorder.flush)
        self._busy.clear()
        if not (self.active or self._stopped.is_set()):
            self._busy.wait()

    def _refresh(self) -> None:
        active = list(self.active.values())
        if active:
            self._unconfirmed_since = self._unconfirmed_since or time.monotonic()
            owned = self._leases.refresh()
            for run in active:
                if owned.get(run.id, True):  # cancelled, or no longer ours
                    run.stop.set()
                for renew in run.on_lease if run.id in owned else ():
                    renew()
        self._unconfirmed_since = None

    def _stop_if_cut_off(self) -> None:
        """While the database does not answer, another process may give our runs up."""
        since, settings = self._unconfirmed_since, self._engine.settings
        if settings.broker and since and time.monotonic() - since > settings.lease:
            for run in list(self.active.values()):
                run.stop.set()

    def abandon_orphans(self) -> None:
        # Ours too, if their end could not be recorded.
        undriven = [row for row in self._leases.own() if not self._is_driven(row["id"])]
        for row in self._leases.abandon_orphans() + self._leases.abandon(undriven, dead=True):
            self._engine.announce_end(row, "abandoned")
