"""Which runs made and used an artifact.

The index is filled from the runs' own records, after the fact. So it costs a run nothing, and it
has those of an earlier version or a restored backup too.
"""

import json
import logging
import threading
from collections import defaultdict
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from sqlalchemy import Select, bindparam, exists, func, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import NotFound, Unavailable
from fluksio_core.flows.values import DIGEST
from fluksio_core.runs.history import PENDING, iso
from fluksio_core.store.database import Row
from fluksio_core.store.tables import run_nodes, runs
from fluksio_provenance.roles import MADE, Roles
from fluksio_provenance.tables import bare, linked, links

log = logging.getLogger(__name__)
BATCH = 1000
MOST_KEPT = 20_000
FIRST_PAUSE, PAUSE, BREATH = 10.0, 60.0, 0.05


def _count(table: Any, *where: Any) -> Any:
    return select(func.count()).select_from(table).where(*where).scalar_subquery()


def _due(statement: Select[Any]) -> Select[Any]:
    return statement.where(~exists().where(linked.c.run_id == runs.c.id), runs.c.status != "queued")


# Counts are quick, where looking for a run that is not linked reads every row if there is none.
_QUEUED = _count(runs, runs.c.status == "queued")
_RUNNING = _count(runs, runs.c.status == "running", runs.c.seq >= bindparam("before"))
BEHIND = select((_count(runs) - _count(linked) - _QUEUED - _RUNNING).label("count"))
# Newest first and no more than are due, so that the search for a few new ones ends early.
DUE = _due(select(*runs.c["seq", "id", "flow_digest", "status", "params"]))
DUE = DUE.where(runs.c.seq < bindparam("before")).order_by(runs.c.seq.desc())
DUE = DUE.limit(bindparam("limit"))
WITHIN = runs.c.seq.between(bindparam("low"), bindparam("high"))
RECORDS = _due(select(*run_nodes.c["run_id", "node", "position", "status", "artifacts"]))
RECORDS = RECORDS.join(runs, runs.c.id == run_nodes.c.run_id).where(WITHIN)
HOLD = _due(select(runs.c.id)).where(WITHIN)
HOLD = HOLD.with_for_update(read=True, key_share=True, skip_locked=True, of=runs)
OF_ARTIFACT = (links.c.digest == bindparam("digest")) & (links.c.made == bindparam("made"))
TOTAL = select(func.count().label("count")).where(OF_ARTIFACT)
_PAGE = select(*links.c["run_id", "seq", "roles"]).where(OF_ARTIFACT).order_by(links.c.seq.desc())
_page = _PAGE.limit(bindparam("limit")).offset(bindparam("offset")).subquery()
PAGE = select(*runs.c["id", "flow", "status", "created_at"], _page.c.roles)
PAGE = PAGE.join(_page, _page.c.run_id == runs.c.id).order_by(_page.c.seq.desc())


class Lineage:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database = engine, engine.database
        self._roles = lru_cache(256)(lambda digest: Roles(engine.catalog.by_digest(digest)))
        self._stopped, self._linking = threading.Event(), threading.Lock()

    def of(self, digest: str, limit: int, offset: int) -> Json:
        if not DIGEST.fullmatch(digest):
            raise NotFound(f"'{digest[:80]}' is no digest. Give sha256: and 64 hex digits.")
        self._catch_up()
        answer: Json = {"digest": digest, "size": self._engine.artifacts.size(digest)}
        for name, made in (("made_by", True), ("used_by", False)):
            which = {"digest": bare(digest), "made": made}
            rows = self._database.all(PAGE, limit=limit, offset=offset, **which)
            for row in rows:
                row.update(created_at=iso(row["created_at"]), roles=json.loads(row["roles"]))
            answer[name] = self._database.all(TOTAL, **which)[0] | {"data": rows}
        if answer["size"] is None and not (
            answer["made_by"]["count"] or answer["used_by"]["count"]
        ):
            raise NotFound(f"Neither the store nor a run has the artifact {digest}.")
        return answer

    def start(self) -> None:
        threading.Thread(target=self._keep_up, name="lineage", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        with self._linking:  # the database is about to close
            pass

    def _keep_up(self) -> None:
        """So that nobody's question has to wait for a long history."""
        pause = FIRST_PAUSE
        while not self._stopped.wait(pause):
            pause = PAUSE
            try:
                self._catch_up(BREATH)
            except Unavailable:
                continue
            except Exception:
                log.exception("The lineage of artifacts could not be brought up to date")

    def _catch_up(self, breath: float = 0) -> None:
        before = 2**62
        while not self._stopped.wait(breath):
            with self._linking:
                # Counted anew each time, since runs start and other processes link meanwhile.
                (behind,) = self._database.all(BEHIND, before=before)
                limit = min(behind["count"], BATCH)
                rows = self._database.all(DUE, before=before, limit=limit) if limit > 0 else []
                if not rows:
                    return
                while (kept := self._kept(rows)) is None:
                    rows = rows[: len(rows) // 2]
                self._link(rows, kept)
            before = rows[-1]["seq"]

    def _kept(self, rows: list[Row]) -> dict[str, list[Json]] | None:
        """What other plugins keep, by run; None if that is too much for one batch."""
        finished = _due(select(runs.c.id)).where(
            runs.c.seq.between(rows[-1]["seq"], rows[0]["seq"]), runs.c.status != "running"
        )
        answers = self._engine.hook.kept_artifacts(engine=self._engine, runs=finished)
        found = list(islice(chain(*answers), MOST_KEPT if rows[1:] else None))
        if rows[1:] and len(found) == MOST_KEPT:
            return None
        kept = defaultdict(list)
        for artifact in found:
            kept[artifact["run_id"]].append(artifact)
        return kept

    def _link(self, rows: list[Row], kept: dict[str, list[Json]]) -> None:
        """The rows were read first, so the records of one that is final are final too."""
        within = {"low": rows[-1]["seq"], "high": rows[0]["seq"]}
        records = defaultdict(list)
        for record in sorted(self._database.all(RECORDS, **within), key=lambda r: r["position"]):
            records[record["run_id"]].append(record)
        found = [
            link
            for row in rows
            for link in self._links(row, records[row["id"]], kept.get(row["id"], []))
        ]
        finished = [row["id"] for row in rows if row["status"] not in PENDING]
        with self._database.write() as tx:
            # Not those that were deleted, or that another process has linked, since.
            held = {row["id"] for row in tx.all(HOLD, **within)}
            tx.upsert(links, [link for link in found if link["run_id"] in held])
            tx.upsert(linked, [{"run_id": id} for id in finished if id in held], overwrite=False)

    def _links(self, row: Row, records: list[Row], kept: list[Json]) -> list[Row]:
        grouped = defaultdict(list)
        for digest, role in self._roles(row["flow_digest"]).of(row["params"], records):
            grouped[bare(digest), role["role"] == MADE].append(role)
        for artifact in kept:
            key = bare(artifact["digest"]), artifact["made"]
            # One that the run lists is told of already, and one that it was given it did not make.
            if key not in grouped and (key[0], False) not in grouped:
                grouped[key].append({name: artifact[name] for name in ("role", "node", "name")})
        run = {"seq": row["seq"], "run_id": row["id"]}
        return [
            run | {"digest": digest, "made": made, "roles": encoding.dump(roles)}
            for (digest, made), roles in sorted(grouped.items())
        ]
