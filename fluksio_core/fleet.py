"""The processes that share a database and a broker, and whether the whole is in working order."""

from __future__ import annotations

import os
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sqlalchemy import bindparam, delete, select, update

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, Unavailable
from fluksio_core.store.database import Now, Row
from fluksio_core.store.tables import processes

if TYPE_CHECKING:
    from fluksio_core.engine import Engine

SILENCE = 7.0
ANSWER_WITHIN = 2.0
THIS = processes.c.id == bindparam("process")
LIVE = select(processes).where(processes.c.seen_at > Now() - SILENCE).order_by(processes.c.id)
SEEN = update(processes).where(THIS).values(seen_at=Now(), running=bindparam("count"))
LEAVE = delete(processes).where(THIS | (processes.c.seen_at < Now() - 24 * 3600))


class Fleet:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._settings = engine, engine.settings
        self._row: Row = {
            "id": engine.presence.id,
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "max_runs": 0 if self._settings.executes == "none" else self._settings.max_runs,
            "running": 0,
            # By digest, since the URL may hold a password.
            "artifacts": encoding.digest(self._settings.artifacts_url.rstrip("/")),
            "seen_at": 0.0,
        }
        self._asking = ThreadPoolExecutor(2, "health")
        self._asked: dict[str, Future[Any]] = {}

    def join(self) -> None:
        for other in self._others():
            if other["artifacts"] != self._row["artifacts"]:
                raise Conflict(
                    f"Process {other['pid']} on {other['host']} keeps this database's artifacts "
                    "somewhere else. Give every process the same --artifacts."
                )
        self.check_in()

    def check_in(self) -> None:
        if self._settings.broker:
            with self._engine.database.write() as tx:
                tx.upsert(processes, [self._row], overwrite=False)
                tx.run(SEEN, process=self._row["id"], count=self._engine.executor.running())

    def leave(self) -> None:
        self._asking.shutdown(wait=False)
        if self._settings.broker:
            with suppress(Unavailable), self._engine.database.write() as tx:
                tx.run(LEAVE, process=self._row["id"])

    def _others(self) -> list[Row]:
        rows = self._engine.database.all(LIVE)
        return [row for row in rows if row["id"] != self._row["id"] and self._settings.broker]

    def health(self) -> Json:
        """Asked afresh. A part that is frozen counts as down after two seconds."""
        for name, ask in (("database", self._others), ("broker", self._engine.executor.backlog)):
            if name not in self._asked or self._asked[name].done():
                self._asked[name] = self._asking.submit(ask)
        answers: Json = dict.fromkeys(self._asked)
        for name, asked in list(self._asked.items()):
            with suppress(TimeoutError, Unavailable):
                answers[name] = asked.result(ANSWER_WITHIN)
        own = self._row | {"running": self._engine.executor.running()}
        executors = [row for row in [own, *(answers["database"] or ())] if row["max_runs"]]
        shown = ("id", "host", "pid", "max_runs", "running")
        return {
            "ok": None not in answers.values() and bool(executors),
            "database": answers["database"] is not None,
            "broker": answers["broker"] is not None,
            "backlog": answers["broker"],
            "executors": [{key: row[key] for key in shown} for row in executors],
        }
