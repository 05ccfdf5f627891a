"""Who drives a run. A claim is one conditional update, and a lease shows that its owner lives."""

import shutil
import time

from sqlalchemy import Boolean, Double, bindparam, select, update

from fluksio_core.executor.presence import Presence
from fluksio_core.store.database import Database, Now, Row
from fluksio_core.store.tables import run_nodes, runs

THIS = runs.c.id == bindparam("run")
RUNNING = runs.c.status == "running"
OWNED = RUNNING & (runs.c.executor == bindparam("owner"))
EXPIRED = runs.c.lease_until < Now()
RENEWED = Now() + bindparam("lease", type_=Double)
CLAIM = (
    update(runs)
    .where(THIS, (runs.c.status == "queued") | (OWNED & (runs.c.started_at == bindparam("now"))))
    .values(status="running", status_reason="", started_at=bindparam("now"))
    .values(executor=bindparam("owner"), lease_until=RENEWED)
    .returning(*runs.c["seq", "id", "flow", "flow_digest", "params", "seed", "group_id"])
    .returning(*runs.c["draft", "no_cache", "started_at", "parent_id", "cause"])
)
REFRESH = update(runs).where(OWNED).values(lease_until=RENEWED)
REFRESH = REFRESH.returning(runs.c.id, runs.c.cancel_requested)
ORPHANS = select(*runs.c["id", "flow", "group_id", "executor"])
SILENT = ORPHANS.where(RUNNING, EXPIRED, runs.c.executor != bindparam("owner"))
RUNS_OF = ORPHANS.where(OWNED)
ABANDON = update(runs).where(THIS, OWNED, EXPIRED | bindparam("dead", type_=Boolean))
ABANDON = ABANDON.values(
    status="abandoned",
    status_reason="The engine that ran it went away. Retry it.",
    finished_at=bindparam("now"),
)
END_NODES = update(run_nodes).values(status="cancelled")
END_NODES = END_NODES.where(run_nodes.c.run_id == bindparam("run"), run_nodes.c.status == "running")


class Leases:
    def __init__(self, database: Database, presence: Presence, seconds: float) -> None:
        self._database, self._presence = database, presence
        self._ours = {"owner": presence.id, "lease": seconds}

    def claim(self, run_id: str, now: float) -> Row | None:
        """Repeated with the same `now`, it also finds a claim whose answer was lost."""
        return self._database.change(CLAIM, run=run_id, now=now, **self._ours)

    def refresh(self) -> dict[str, bool]:
        """The runs that are ours, each with whether it has been cancelled."""
        with self._database.write() as tx:
            rows = tx.all(REFRESH, **self._ours)
        return {row["id"]: bool(row["cancel_requested"]) for row in rows}

    def own(self) -> list[Row]:
        return self._database.all(RUNS_OF, owner=self._presence.id)

    def abandon_orphans(self) -> list[Row]:
        """End the runs of executors that died or went silent, and return them."""
        silent = self._database.all(SILENT, owner=self._presence.id)
        for owner in {row["executor"] for row in silent}:
            self._database.disconnect(owner)  # a frozen one would keep its locks
        abandoned = self.abandon(silent, dead=False)
        for folder in self._presence.dead_neighbours():
            abandoned += self.abandon(self._database.all(RUNS_OF, owner=folder.name), dead=True)
            shutil.rmtree(folder, ignore_errors=True)
        return abandoned

    def abandon(self, rows: list[Row], *, dead: bool) -> list[Row]:
        """Only the process whose update takes effect announces the end."""
        abandoned = []
        for row in rows:
            with self._database.write() as tx:
                if tx.run(
                    ABANDON, run=row["id"], owner=row["executor"], dead=dead, now=time.time()
                ):
                    tx.run(END_NODES, run=row["id"])
                    abandoned.append(row)
        return abandoned
