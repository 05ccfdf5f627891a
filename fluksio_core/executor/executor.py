"""Wakes Celery for queued runs, drives those it claims, and keeps their records current."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from typing import TYPE_CHECKING

from fluksio_core.encoding import Json
from fluksio_core.errors import Unavailable
from fluksio_core.executor.holding import Held
from fluksio_core.executor.leases import Leases
from fluksio_core.executor.slots import Slot, Slots
from fluksio_core.flows.model import Flow
from fluksio_core.runs.calls import ActiveRun
from fluksio_core.runs.driver import drive
from fluksio_core.store.database import Row
from fluksio_core.transport import CANCELS

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.executor.celery_worker import CeleryWorker

log = logging.getLogger(__name__)
FLUSH_INTERVAL = 0.1
LEASE_INTERVAL = 1.0
IDLE_INTERVAL = 3.0


class Executor:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._leases = Leases(engine.database, engine.presence)
        self._slots = Slots(engine.settings.max_runs)
        self._celery: CeleryWorker | None = None
        self._unsent: deque[tuple[list[str], bool, bool]] = deque()
        self._held = Held()
        self._sending = threading.Lock()
        self._stops: dict[str, threading.Event] = {}
        self._active: dict[str, ActiveRun] = {}
        self._unrecorded: set[str] = set()
        self._changed = threading.Condition()
        self._accepting = self._keeping = True
        self._busy = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="keeper", daemon=True)
        self._starter = threading.Thread(target=self._start_celery, name="starter", daemon=True)

    def start(self) -> None:
        self._engine.transport.subscribe(CANCELS, self._hear_cancel)
        self._abandon_orphans()
        self._keeper.start()
        if self._engine.settings.executes == "all":
            for row in self._leases.queued():
                self.wake([row], self._engine.catalog.by_digest(row["flow_digest"]))
        if self._engine.settings.executes != "none":
            self._starter.start()

    def _start_celery(self) -> None:
        # On a thread, because the engine can answer and accept runs while Celery loads.
        from fluksio_core.executor.celery_worker import CeleryWorker

        self._celery = CeleryWorker(self._execute, self._slots)
        self.reconsider()

    def wake(self, rows: list[Row], flow: Flow) -> None:
        """Tell the queue of committed rows. A sweep's runs let single ones pass."""
        if self._engine.settings.executes == "none" or not rows:
            return
        if flow.routed:
            for row in rows:
                self._held.add(row, first=False)
            self.reconsider()
        else:
            self._unsent.append(([row["id"] for row in rows], bool(rows[0]["group_id"]), False))
            self._send()

    def reconsider(self) -> None:
        """Ask `hold_run` again about the runs that are waiting."""
        self._held.generation += 1
        self._send_firsts()

    def _send_firsts(self) -> None:
        if self._celery and (firsts := self._held.take_firsts()):
            self._unsent.append((firsts, False, True))
        self._send()

    def _send(self) -> None:
        while self._celery and self._accepting:
            try:
                run_ids, bulk, routed = self._unsent.popleft()
            except IndexError:
                return
            for run_id in run_ids:
                with self._sending:
                    self._celery.send(run_id, bulk=bulk, routed=routed)

    def _execute(self, run_id: str, routed: bool) -> None:
        """The Celery task. Unless the run is routed, the broker took a slot for it."""
        slot, stop = Slot(self._slots, held=not routed), threading.Event()
        admitted = ours = False
        try:
            admitted = not routed or self._admit(run_id)
            with self._changed:
                # Registered before the claim, so that a cancel right after it finds the run.
                ours = admitted and self._accepting and self._stops.setdefault(run_id, stop) is stop
            if ours:
                self._claim_and_drive(run_id, slot, stop)
        except Unavailable as error:
            log.warning("Run %s stays queued for now. %s", run_id, error)
            self._unsent.append(([run_id], False, routed))  # the keeper sends it again
        finally:
            slot.release()
            if routed and admitted:
                self._engine.hook.run_left(run_id=run_id)
            if ours:
                with self._changed:
                    del self._stops[run_id]
                    self._changed.notify_all()

    def _admit(self, run_id: str) -> bool:
        generation, row = self._held.generation, self._leases.still_queued(run_id)
        reason = None
        if row:
            flow = self._engine.catalog.by_digest(row["flow_digest"])
            reason = self._engine.hook.hold_run(flow=flow, run_id=run_id)
        if row and reason:
            if reason != row["status_reason"]:
                self._leases.explain_wait(row["flow_digest"], reason)
            self._held.add(row, first=True)
        if not reason or generation != self._held.generation:
            self._send_firsts()
        return bool(row and not reason)

    def _claim_and_drive(self, run_id: str, slot: Slot, stop: threading.Event) -> None:
        row = self._leases.claim(run_id)
        if row is None:
            return
        run = self._active[run_id] = ActiveRun(self._engine, row, slot, stop)
        self._busy.set()
        try:
            drive(run, row)
        except Exception:
            log.exception("The end of run %s could not be recorded", run_id)
            self._unrecorded.add(run_id)
        finally:
            del self._active[run_id]
            run.recorder.close()

    def _hear_cancel(self, message: Json) -> None:
        if stop := self._stops.get(message["run"]):
            stop.set()

    def _keep(self) -> None:
        """Flush recorders often while runs are active; look after leases now and then."""
        tended = time.monotonic()
        while self._keeping:
            self._busy.clear()
            if self._active or self._busy.wait(IDLE_INTERVAL):
                time.sleep(FLUSH_INTERVAL if self._keeping else 0)
            try:
                for run in list(self._active.values()):
                    run.recorder.flush()
                if time.monotonic() - tended >= LEASE_INTERVAL:
                    tended = time.monotonic()
                    self._tend()
            except Exception:
                log.exception("The records of running runs could not be written; trying again")
                time.sleep(LEASE_INTERVAL)

    def _tend(self) -> None:
        if active := list(self._active.values()):
            owned = self._leases.refresh()
            for run in active:
                if owned.get(run.id, True):  # cancelled, or no longer ours
                    run.stop.set()
        if unrecorded := set(self._unrecorded):
            for row in self._leases.abandon(self._engine.presence.id, unrecorded):
                self._engine.announce_end(row, "abandoned")
            self._unrecorded -= unrecorded
        self._abandon_orphans()
        self.reconsider()

    def _abandon_orphans(self) -> None:
        for row in self._leases.abandon_orphans():
            self._engine.announce_end(row, "abandoned")

    def stop(self, drain: float) -> None:
        """Claim no more, give running runs `drain` seconds, then stop them."""
        with self._changed:
            self._accepting = False
            if not self._changed.wait_for(lambda: not self._stops, drain):
                for stop in self._stops.values():
                    stop.set()
                self._changed.wait_for(lambda: not self._stops, self._engine.settings.grace + 5)
        self._keeping = False
        self._busy.set()
        for thread in (self._starter, self._keeper):
            if thread.is_alive():
                thread.join()
        if self._celery and not self._stops:
            self._celery.stop()
