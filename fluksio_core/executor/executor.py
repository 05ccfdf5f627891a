"""Claims the runs that Celery hands over, and drives them."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from fluksio_core.encoding import Json
from fluksio_core.errors import Unavailable
from fluksio_core.executor.dispatch import Dispatch
from fluksio_core.executor.keeper import Keeper, attempt
from fluksio_core.executor.leases import Leases
from fluksio_core.executor.slots import Slot, Slots
from fluksio_core.runs.calls import ActiveRun
from fluksio_core.runs.driver import drive
from fluksio_core.store.database import Row
from fluksio_core.transport import CANCELS

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.executor.celery_app import App
    from fluksio_core.executor.run_queue import RunQueue

log = logging.getLogger(__name__)


class Executor:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._settings = engine, engine.settings
        self._leases = Leases(engine.database, engine.presence, engine.settings.lease)
        self._slots = Slots(engine.settings.max_runs)
        self._stops: dict[str, threading.Event] = {}
        self._changed = threading.Condition()
        self._keeper = Keeper(engine, self._leases, self._stops.__contains__)
        self._dispatch = Dispatch(engine)
        self._app: App | None = None
        self._jobs: dict[str, Callable[[str], None]] = {}
        self._job_stops: list[Callable[[], None]] = []
        self.wake = self._dispatch.wake

    def add_queue(
        self, name: str, work: Callable[[str], None], stop: Callable[[], None]
    ) -> Callable[[str], None]:
        """Add a Celery queue, in `engine_started`, and return a function that sends to it.

        Each message has a thread and counts against no slot. It may be lost, or come twice.
        `stop` is called as the engine drains, and must see to it that all `work` returns.
        """
        self._jobs[name] = work
        self._job_stops.append(stop)
        return partial(self._dispatch.send_job, name)

    def reconsider(self) -> None:
        """Ask `hold_run` again about the runs that are waiting."""
        self._dispatch.reconsider()

    def running(self) -> int:
        return len(self._keeper.active)

    def backlog(self) -> int | None:
        """How many messages wait in the broker; None if it does not answer."""
        return self._dispatch.backlog()

    def adopt(self, app: App) -> None:
        """Work for this app's worker. Called before `start`, it means that `celery` runs that."""
        app.execute, app.slots, app.jobs = self._execute, self._slots, self._jobs
        app.own_queue = f"fluksio.runs.{self._engine.presence.id}"
        self._app = app

    def start(self) -> None:
        self._engine.transport.subscribe(CANCELS, self._hear_cancel)
        self._keeper.abandon_orphans()
        if self._settings.executes == "all":
            self._dispatch.recover(starting=True)
        if self._settings.executes != "none" or self._settings.broker:
            self._dispatch.start(self._open_queue)
        self._keeper.start(self._tidy)

    def _open_queue(self) -> RunQueue:
        from fluksio_core.executor.celery_app import App
        from fluksio_core.executor.run_queue import RunQueue

        app = self._app or App(self._settings.broker)
        queue = RunQueue(app)
        if self._app is None and self._settings.executes != "none":
            self.adopt(app)
            queue.start_worker(self._engine.presence.id)
        return queue

    def _tidy(self) -> None:
        if self._slots.open:
            attempt(self._engine.fleet.check_in)
            if self._settings.executes == "all":
                self._dispatch.recover()
            self.reconsider()

    def _execute(self, run_id: str, routed: bool) -> None:
        """The Celery task. Unless the run is routed, a slot was taken for it on delivery."""
        slot, stop = Slot(self._slots, held=not routed), threading.Event()
        admitted = ours = False
        try:
            admitted = not routed or self._dispatch.admit(run_id)
            with self._changed:
                # Registered before the claim, so that a cancel right after it finds the run.
                ours = (
                    admitted and self._slots.open and self._stops.setdefault(run_id, stop) is stop
                )
            if ours and (row := self._claim(run_id, stop)):
                if not routed:
                    self._dispatch.note_claim(row)
                self._drive(ActiveRun(self._engine, row, slot, stop), row)
        except Unavailable as error:
            log.warning("Run %s could not be seen through. %s", run_id, error)
        finally:
            slot.release()
            if routed and admitted:
                self._engine.hook.run_left(run_id=run_id)
            if ours:
                with self._changed:
                    del self._stops[run_id]
                    self._changed.notify_all()

    def _claim(self, run_id: str, stop: threading.Event) -> Row | None:
        now = time.time()
        while True:
            try:
                return self._leases.claim(run_id, now)
            except Unavailable:
                if stop.wait(0.5) or not self._slots.open:
                    raise

    def _drive(self, run: ActiveRun, row: Row) -> None:
        self._keeper.add(run)
        try:
            drive(run, row)
        except Unavailable:
            raise
        except Exception:
            log.exception("The end of run %s could not be recorded", run.id)
        finally:
            del self._keeper.active[run.id]
            run.recorder.close()

    def _hear_cancel(self, message: Json) -> None:
        if stop := self._stops.get(message["run"]):
            stop.set()

    def stop(self, drain: float) -> None:
        """Claim no more, give running runs `drain` seconds, then stop them."""
        self._slots.open = False
        for stop_jobs in self._job_stops:
            stop_jobs()
        with self._changed:
            if not self._changed.wait_for(lambda: not self._stops, drain):
                for stop in self._stops.values():
                    stop.set()
                self._changed.wait_for(lambda: not self._stops, self._settings.grace + 5)
        self._keeper.stop()
        self._dispatch.stop()
        if self._dispatch.queue and not self._stops:
            self._dispatch.queue.stop()
