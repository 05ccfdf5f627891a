"""This process's copy of what the table sorts by, checked against the database at each look.

Nothing is written for it, so it costs a run nothing, and it is let go of once nobody looks. It
rests on two facts: a run's parameters never change, and its result changes only with its status.
"""

import sys
import threading
import time
from typing import Any, NamedTuple

from sqlalchemy import Text, bindparam, cast, func, select

from fluksio_core.encoding import digest
from fluksio_core.runs.history import PENDING, duration_ms, rows_among
from fluksio_core.runs.leaves import METRIC, PARAM, comparable, param_leaves, result_numbers
from fluksio_core.store.database import Database, Row
from fluksio_core.store.tables import runs
from fluksio_web.table.shelves import GROUP, ID, Selection, Shelf, leading_ids, varying

LONGEST_TEXT = 200
KEPT_SECONDS = 600
CENSUS = select(
    runs.c.status, func.aggregate_strings(cast(runs.c.seq, Text), ",").label("members")
).group_by(runs.c.status)
FACTS = select(
    *runs.c["seq", "id", "group_id", "flow", "status", "started_at", "finished_at", "seed"],
    *runs.c["params", "result"],
)
DOWN_FROM = select(runs.c.seq, runs.c.id).where(runs.c.seq <= bindparam("seq"))
DOWN_FROM = DOWN_FROM.order_by(runs.c.seq.desc()).limit(bindparam("count"))


class Page(NamedTuple):
    ids: list[str]
    total: int
    params: list[str]
    metrics: list[str]


def _kept(value: Any) -> Any:
    value = comparable(value)
    if type(value) is not str:
        return value
    if len(value) > LONGEST_TEXT:
        value = value[:LONGEST_TEXT] + digest(value)
    return sys.intern(value)


class RunIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._shelves: dict[tuple[str, str, tuple[str, ...]], Shelf] = {}
        self._shelf_of: dict[int, Shelf] = {}
        self._census: dict[str, str] = {}
        self._used_at = 0.0

    def page(self, filters: Row, sort: str, descending: bool, limit: int, offset: int) -> Page:
        """The filters are `flow`, `status`, `group` and `ids`."""
        with self._lock:
            unused, self._used_at = not self._used_at, time.monotonic()
            if unused:
                threading.Thread(target=self._forget_when_unused, name="table", daemon=True).start()
            self._catch_up()
            selection = self._select(**filters)
            params = varying(selection, PARAM)
            if varying(selection, "seed"):
                params = ["seed", *(name for name in params if name != f"{PARAM}seed")]
            paths = {path for shelf, _ in selection for path in shelf.paths}
            return Page(
                ids=leading_ids(selection, sort, descending, offset + limit)[offset:],
                total=sum(len(entries) for _, entries in selection),
                params=params,
                metrics=sorted(path for path in paths if path.startswith(METRIC)),
            )

    def _forget_when_unused(self) -> None:
        while (left := self._used_at + KEPT_SECONDS - time.monotonic()) > 0:
            time.sleep(left)
        with self._lock:
            self._shelves, self._shelf_of, self._census, self._used_at = {}, {}, {}, 0.0

    def _select(
        self, flow: str = "", status: str = "", group: str = "", ids: set[str] | None = None
    ) -> Selection:
        selection = []
        for shelf in self._shelves.values():
            if flow in ("", shelf.flow) and status in ("", shelf.status):
                entries = list(shelf.entries.values())
                if group:
                    entries = [entry for entry in entries if entry[GROUP] == group]
                if ids is not None:
                    entries = [entry for entry in entries if entry[ID] in ids]
                if entries:
                    selection.append((shelf, entries))
        return selection

    def _catch_up(self) -> None:
        while True:
            newest = max(self._shelf_of, default=0)
            newest_id = self._id_of(newest)
            # Should reading fail half-way, the next look compares everything.
            earlier, self._census = self._census, {}
            census = {row["status"]: row["members"] for row in self._database.all(CENSUS)}
            exact = self._follow(earlier, census)
            if not newest or self._id_in_database(newest) == newest_id:
                self._census = census if exact else {}
                return
            self._drop_replaced(newest)

    def _follow(self, earlier: dict[str, str], census: dict[str, str]) -> bool:
        """Shelve and drop runs to match a census. False if some changed again meanwhile."""
        due: dict[int, str] = {}
        for status in census.keys() | {shelf.status for shelf in self._shelves.values()}:
            before, now = earlier.get(status), census.get(status, "")
            if before == now:
                continue
            if before and now.startswith(f"{before},"):
                arrived = _numbers(now[len(before) + 1 :])
            else:
                shelves = (s.entries for s in self._shelves.values() if s.status == status)
                known, members = set[int]().union(*shelves), _numbers(now)
                arrived = members - known
                for seq in known - members:
                    self._drop(seq)
            due |= dict.fromkeys(arrived, status)
        for row in rows_among(self._database, FACTS, "seq", sorted(due)):
            self._shelve(row)
            if due[row["seq"]] == row["status"]:
                del due[row["seq"]]
        return not due

    def _drop_replaced(self, newest: int) -> None:
        """SQLite gives the numbers of the newest runs out again, once those are deleted."""
        rows = self._database.all(DOWN_FROM, seq=newest, count=1)
        if rows and rows[0]["seq"] == newest:
            self._drop(newest)
        while rows and self._id_of(rows[-1]["seq"]) != rows[-1]["id"]:
            rows = self._database.all(DOWN_FROM, seq=rows[-1]["seq"] - 1, count=1)
        survivor = rows[-1]["seq"] if rows else 0
        for seq in [seq for seq in self._shelf_of if seq > survivor]:
            self._drop(seq)

    def _id_in_database(self, seq: int) -> str | None:
        row = self._database.one(DOWN_FROM, seq=seq, count=1)
        return row["id"] if row else None

    def _id_of(self, seq: int) -> str | None:
        shelf = self._shelf_of.get(seq)
        return shelf.entries[seq][ID] if shelf else None

    def _shelve(self, row: Row) -> None:
        seq, flow, status = row["seq"], sys.intern(row["flow"]), sys.intern(row["status"])
        self._drop(seq)
        values = param_leaves(row["params"]) | result_numbers(row["result"])
        group = row["group_id"] and sys.intern(row["group_id"])
        took = None if status in PENDING else duration_ms(row)
        fixed = seq, row["id"], group, flow, status, took, row["seed"], None
        entry, key = (*fixed, *map(_kept, values.values())), (flow, status, tuple(values))
        if key not in self._shelves:
            self._shelves[key] = Shelf(*key, entry)
        shelf = self._shelf_of[seq] = self._shelves[key]
        shelf.add(entry)

    def _drop(self, seq: int) -> None:
        if shelf := self._shelf_of.pop(seq, None):
            del shelf.entries[seq]
            if not shelf.entries:
                del self._shelves[shelf.flow, shelf.status, tuple(shelf.paths)]


def _numbers(listed: str) -> set[int]:
    return set(map(int, listed.split(","))) if listed else set()
