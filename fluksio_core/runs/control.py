"""Waits for, cancels and deletes runs. Races are settled by conditional statements."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, delete, select, update

from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict
from fluksio_core.runs.history import PENDING, SLOTS, among, in_slots
from fluksio_core.store.database import Row
from fluksio_core.store.tables import runs
from fluksio_core.transport import CANCELS, FINISHES

if TYPE_CHECKING:
    from fluksio_core.engine import Engine

# The transport may lose an event, and another process on the same SQLite file sends none.
RECHECK = 1.0
CANCEL_PATIENCE = 1.0
LONGEST_DELETE = 0.02
THIS = runs.c.id == bindparam("run")
RUNNING = runs.c.status == "running"
OF_FLOW = runs.c.flow == bindparam("name")
CANCEL_QUEUED = update(runs).where(THIS, runs.c.status == "queued")
CANCEL_QUEUED = CANCEL_QUEUED.values(
    status="cancelled", status_reason=bindparam("reason"), finished_at=bindparam("now")
)
CANCEL_RUNNING = update(runs).where(THIS, RUNNING)
CANCEL_RUNNING = CANCEL_RUNNING.values(cancel_requested=True, status_reason=bindparam("reason"))
UNFINISHED = select(*runs.c["id", "flow", "group_id"]).where(runs.c.status.in_(PENDING))
UNFINISHED_IN_GROUP = UNFINISHED.where(runs.c.group_id == bindparam("group"))
DELETE_ONE = delete(runs).where(THIS, ~RUNNING)
DELETE_SOME = delete(runs).where(among(runs.c.id), ~RUNNING).returning(runs.c.id)
RUNNING_IN_FLOW = select(runs.c.id).where(OF_FLOW, RUNNING).limit(1)


class Control:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._waiting: dict[str, set[threading.Event]] = {}
        self._lock = threading.Lock()
        engine.transport.subscribe(FINISHES, self._hear)

    def _hear(self, event: Json) -> None:
        with self._lock:
            for waiter in self._waiting.get(event["run"], ()):
                waiter.set()

    def wait(self, run_id: str, seconds: float) -> Row:
        """The run's row once it has finished, or as it stands after `seconds`."""
        row = self._engine.history.row(run_id)
        if row["status"] not in PENDING or not seconds:
            return row
        run_id, deadline, finished = row["id"], time.monotonic() + seconds, threading.Event()
        with self._lock:
            self._waiting.setdefault(run_id, set()).add(finished)
        try:
            while (row := self._engine.history.row(run_id))["status"] in PENDING:
                left = deadline - time.monotonic()
                if left <= 0 or self._engine.closed:
                    break
                finished.wait(min(left, RECHECK))
            return row
        finally:
            with self._lock:
                self._waiting[run_id].discard(finished)
                if not self._waiting[run_id]:
                    del self._waiting[run_id]

    def cancel(self, run_id: str) -> Row:
        """Cancel a run unless it has finished. One that is saving a checkpoint is still running."""
        row = self._engine.history.row(run_id)
        self.cancel_all([row])
        return self.wait(row["id"], CANCEL_PATIENCE)

    def cancel_group(self, group: str) -> int:
        group = self._engine.history.group_id(group)
        return self.cancel_all(self._engine.database.all(UNFINISHED_IN_GROUP, group=group))

    def unfinished(self, ids: Collection[str]) -> list[Row]:
        """Those of some runs that `cancel_all` would act on."""
        return [row for row in self._engine.database.all(UNFINISHED) if row["id"] in ids]

    def cancel_all(self, rows: list[Row], reason: str = "Cancelled.") -> int:
        queued, running = [], []
        with self._engine.database.write() as tx:
            for row in rows:
                if tx.run(CANCEL_QUEUED, run=row["id"], now=time.time(), reason=reason):
                    queued.append(row)
                elif tx.run(CANCEL_RUNNING, run=row["id"], reason=reason):
                    running.append(row)
        for row in running:
            self._engine.transport.publish(CANCELS, {"run": row["id"]})
        for row in queued:
            self._engine.announce_end(row, "cancelled")
        return len(queued) + len(running)

    def delete(self, run_id: str) -> None:
        run_id = self._engine.history.row(run_id)["id"]
        with self._engine.database.write() as tx:
            if not tx.run(DELETE_ONE, run=run_id):
                raise Conflict(f"Run {run_id} is running. Cancel it first.")

    def delete_all(self, ids: Sequence[str]) -> list[str]:
        """Delete those that are not running, in transactions too short to hold up other runs."""
        deleted: list[str] = []
        done, size = 0, 1
        while some := ids[done : done + size]:
            with self._engine.database.write() as tx:
                began = time.monotonic()
                deleted += (row["id"] for row in tx.all(DELETE_SOME, **next(in_slots(some))))
                quick = time.monotonic() - began < LONGEST_DELETE
            # What a run costs depends on how many points it has.
            done, size = done + size, min(2 * size, len(SLOTS)) if quick else max(1, size // 2)
            time.sleep(0.001)  # so that a run that waits to write gets its turn
        return deleted

    def delete_flow(self, flow: str) -> int:
        self._refuse_running(flow, "Cancel it first.")
        count = len(self.delete_all(self._engine.history.ids(flow=flow)))
        self._refuse_running(flow, f"It began while {count} others were deleted. Cancel it.")
        return count

    def _refuse_running(self, flow: str, advice: str) -> None:
        if running := self._engine.database.one(RUNNING_IN_FLOW, name=flow):
            raise Conflict(f"Run {running['id']} of flow '{flow}' is running. {advice}")
