"""Who drives a run. A claim is one conditional update, and a lease shows that its owner lives."""

import fcntl
import os
import shutil
import time
from pathlib import Path

from sqlalchemy import bindparam, select, update

from fluksio_core.store.database import Database, Now, Row
from fluksio_core.store.tables import run_nodes, runs

LEASE = 30.0
RUNNING = runs.c.status == "running"
OWNED = RUNNING & (runs.c.executor == bindparam("owner"))
CLAIM = (
    update(runs)
    .where(runs.c.id == bindparam("run"), runs.c.status == "queued")
    .values(status="running", status_reason="", started_at=bindparam("now"))
    .values(executor=bindparam("owner"), lease_until=Now() + LEASE)
    .returning(*runs.c["id", "flow", "flow_digest", "params", "seed", "group_id"])
    .returning(*runs.c["draft", "no_cache", "started_at"])
)
REFRESH = update(runs).where(OWNED).values(lease_until=Now() + LEASE)
REFRESH = REFRESH.returning(runs.c.id, runs.c.cancel_requested)
STALE = select(runs.c.executor).distinct().where(RUNNING, runs.c.lease_until < Now())
ABANDON = update(runs).where(runs.c.id == bindparam("run"), OWNED)
ABANDON = ABANDON.values(
    status="abandoned",
    status_reason="The engine that ran it went away. Retry it.",
    finished_at=bindparam("now"),
)
RUNS_OF = select(runs.c.id, runs.c.flow, runs.c.group_id).where(OWNED)
END_NODES = update(run_nodes).values(status="cancelled")
END_NODES = END_NODES.where(run_nodes.c.run_id == bindparam("run"), run_nodes.c.status == "running")
QUEUED = select(*runs.c["id", "group_id", "flow_digest", "status_reason"]).where(
    runs.c.status == "queued"
)
ONE_QUEUED = QUEUED.where(runs.c.id == bindparam("run"))
EXPLAIN = (
    update(runs)
    .values(status_reason=bindparam("reason"))
    .where(
        runs.c.status == "queued",
        runs.c.flow_digest == bindparam("digest"),
        runs.c.status_reason != bindparam("reason"),
    )
)


class Presence:
    """A folder that stays locked while this process lives, so that its death shows at once.

    It doubles as the process's scratch space, which is thus cleared after a crash too.
    """

    def __init__(self, parent: Path) -> None:
        self.id = os.urandom(8).hex()
        self.folder = parent / self.id
        # Locked before it has its name, or a neighbour could take it for dead.
        unnamed = parent / f".{self.id}"
        unnamed.mkdir(parents=True)
        self._lock = os.open(unnamed, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        unnamed.rename(self.folder)

    def dead_neighbours(self) -> list[Path]:
        return [folder for folder in self.folder.parent.glob("[!.]*") if _is_unlocked(folder)]

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._lock)


def _is_unlocked(folder: Path) -> bool:
    try:
        lock = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(lock)
    return True


class Leases:
    def __init__(self, database: Database, presence: Presence) -> None:
        self._database, self._presence = database, presence

    def queued(self) -> list[Row]:
        return self._database.all(QUEUED.order_by(runs.c.seq))

    def still_queued(self, run_id: str) -> Row | None:
        return self._database.one(ONE_QUEUED, run=run_id)

    def explain_wait(self, flow_digest: str, reason: str) -> None:
        with self._database.write() as tx:
            tx.run(EXPLAIN, digest=flow_digest, reason=reason)

    def claim(self, run_id: str) -> Row | None:
        with self._database.write() as tx:
            return tx.one(CLAIM, run=run_id, owner=self._presence.id, now=time.time())

    def refresh(self) -> dict[str, bool]:
        """The runs that are ours, each with whether it has been cancelled."""
        with self._database.write() as tx:
            rows = tx.all(REFRESH, owner=self._presence.id)
        return {row["id"]: bool(row["cancel_requested"]) for row in rows}

    def abandon_orphans(self) -> list[Row]:
        """End the runs of executors that died or went silent, and return them."""
        dead = self._presence.dead_neighbours()
        silent = {row["executor"] for row in self._database.all(STALE)} - {self._presence.id}
        owners = silent | {folder.name for folder in dead}
        abandoned = [row for owner in owners for row in self.abandon(owner)]
        for folder in dead:
            shutil.rmtree(folder, ignore_errors=True)
        return abandoned

    def abandon(self, owner: str, only: set[str] | None = None) -> list[Row]:
        abandoned = []
        with self._database.write() as tx:
            for row in tx.all(RUNS_OF, owner=owner):
                if only is not None and row["id"] not in only:
                    continue
                if tx.run(ABANDON, run=row["id"], owner=owner, now=time.time()):
                    tx.run(END_NODES, run=row["id"])
                    abandoned.append(row)
        return abandoned
