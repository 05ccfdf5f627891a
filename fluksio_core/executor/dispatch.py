"""Turns queued rows into messages, and again if the broker loses them. Doubles do no harm."""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, func, select, update

from fluksio_core.encoding import Json
from fluksio_core.executor.holding import Held
from fluksio_core.flows.model import Flow
from fluksio_core.store.database import Row
from fluksio_core.store.tables import runs

if TYPE_CHECKING:
    from fluksio_core.engine import Engine
    from fluksio_core.executor.run_queue import RunQueue

# Priorities. A run that may work elsewhere takes its slot later, if it needs one at all.
SINGLE, SWEEP, ROUTED = 0, 3, 6
ROUTED_RUNS = "routed runs"
UNDER_WAY = 2.0  # seconds for which a new row's message may still be on its way
IS_QUEUED = runs.c.status == "queued"
OF_FLOW = runs.c.flow_digest == bindparam("digest")
FIELDS = ("id", "group_id", "flow_digest")
QUEUED = select(*runs.c[*FIELDS], runs.c.seq, runs.c.status_reason).where(IS_QUEUED)
ONE = QUEUED.where(runs.c.id == bindparam("run"))
OLDER = QUEUED.where(OF_FLOW, runs.c.created_at < bindparam("before")).order_by(runs.c.seq)
FLOWS = select(runs.c.flow_digest, func.count().label("count"), func.min(runs.c.seq).label("first"))
FLOWS = FLOWS.where(IS_QUEUED).group_by(runs.c.flow_digest)
EXPLAIN = update(runs).where(IS_QUEUED, OF_FLOW, runs.c.status_reason != bindparam("reason"))
EXPLAIN = EXPLAIN.values(status_reason=bindparam("reason"))


def _lane(row: Row) -> int:
    return SWEEP if row["group_id"] else SINGLE


class Dispatch:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database = engine, engine.database
        self.queue: RunQueue | None = None
        self._unsent: dict[int, deque[str]] = {lane: deque() for lane in (SINGLE, ROUTED, SWEEP)}
        self._jobs: deque[tuple[str, str]] = deque()
        self._work, self._loaded = threading.Event(), threading.Event()
        self._held = Held()
        self._claimed = {SINGLE: 0, SWEEP: 0}
        self._open = True
        self._sender: threading.Thread | None = None

    def start(self, open_queue: Callable[[], RunQueue]) -> None:
        if self._engine.settings.executes != "none":
            self._engine.transport.subscribe(ROUTED_RUNS, self._hold)
        self._sender = threading.Thread(target=self._send, args=(open_queue,), name="sender")
        self._sender.daemon = True
        self._sender.start()

    def stop(self) -> None:
        self._open = False
        self._work.set()
        if self._sender:
            self._sender.join(10)

    def wake(self, rows: list[Row], flow: Flow) -> None:
        """Tell the queue of committed rows. A sweep's runs let single ones pass."""
        if flow.routed:  # each executor knows best whether it can reach the device
            message = {"runs": [{field: row[field] for field in FIELDS} for row in rows]}
            self._engine.transport.publish(ROUTED_RUNS, message)
        elif rows:
            self._post([row["id"] for row in rows], _lane(rows[0]))

    def send_job(self, queue: str, argument: str) -> None:
        if (queue, argument) not in list(self._jobs):
            self._jobs.append((queue, argument))
            self._work.set()

    def _post(self, run_ids: list[str], lane: int) -> None:
        if self.queue and len(run_ids) == 1 and not self._engine.settings.broker and self._open:
            self.queue.send(run_ids[0], lane)  # in memory, that is quicker than waking a thread
        elif run_ids:
            self._unsent[lane].extend(run_ids)
            self._work.set()

    def _send(self, open_queue: Callable[[], RunQueue]) -> None:
        # Celery loads here, since the engine can answer and accept runs meanwhile.
        self.queue = queue = open_queue()
        self._loaded.set()
        while self._work.wait():
            self._work.clear()
            while self._jobs and self._open:
                queue.send_job(*self._jobs.popleft())
            while (lane := next((n for n, ids in self._unsent.items() if ids), None)) is not None:
                local_end = not (self._open or self._engine.settings.broker)
                if local_end or not queue.send(self._unsent[lane].popleft(), lane):
                    self._unsent[lane].clear()  # `recover` will see to them
            if not self._open:
                return

    def _hold(self, message: Json) -> None:
        for row in message["runs"]:
            self._held.add(row, first=False)
        self.reconsider()

    def reconsider(self) -> None:
        self._held.generation += 1
        self._post(self._held.take_firsts(), ROUTED)

    def admit(self, run_id: str) -> bool:
        """Ask the plugins whether a routed run may start. If not, it is first in its line again."""
        generation, row = self._held.generation, self._database.one(ONE, run=run_id)
        reason = None
        if row:
            flow = self._engine.catalog.by_digest(row["flow_digest"])
            reason = self._engine.hook.hold_run(flow=flow, run_id=run_id)
        if row and reason:
            self._held.add(row, first=True)
            if reason != row["status_reason"]:
                with self._database.write() as tx:
                    tx.run(EXPLAIN, digest=row["flow_digest"], reason=reason)
        if not reason or generation != self._held.generation:
            self._post(self._held.take_firsts(), ROUTED)
        return bool(row and not reason)

    def note_claim(self, row: Row) -> None:
        self._claimed[_lane(row)] = row["seq"]

    def recover(self, *, starting: bool = False) -> None:
        """Wake the rows whose messages are gone: all if the queue is empty, else the overtaken."""
        claimed, self._claimed = self._claimed, {SINGLE: 0, SWEEP: 0}
        if claimed[SWEEP]:  # any single run would have come first
            claimed[SINGLE] = sys.maxsize
        flows = self._database.all(FLOWS)
        empty = flows and self._is_empty()
        before, lost = time.time() - (0 if starting else UNDER_WAY), []
        for entry in flows:
            digest = entry["flow_digest"]
            if self._engine.catalog.by_digest(digest).routed:
                if self._held.count(digest) < entry["count"]:
                    self._hold({"runs": self._database.all(OLDER, digest=digest, before=before)})
            elif empty or entry["first"] < max(claimed.values()):
                rows = self._database.all(OLDER, digest=digest, before=before)
                lost += [row for row in rows if empty or row["seq"] < claimed[_lane(row)]]
        for row in sorted(lost, key=lambda row: row["seq"]):
            self._post([row["id"]], _lane(row) if empty else SINGLE)

    def backlog(self) -> int | None:
        if self._engine.settings.broker and not self._loaded.wait(10):
            return None
        return self.queue.size() if self.queue else 0

    def _is_empty(self) -> bool:
        if any(self._unsent.values()):
            return False
        return self.queue.size() == 0 if self.queue else not self._engine.settings.broker
