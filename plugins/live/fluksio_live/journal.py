"""Last values, their history and the states of nodes.

What is posted is committed before it is passed on. What flows compute is written in batches.
"""

import json
import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, select, update

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Unavailable
from fluksio_core.store.database import Database, Row, Transaction, dialect_insert
from fluksio_live.tables import live_flows, live_nodes, live_points, live_values

log = logging.getLogger(__name__)
HISTORY = 1000
LONGEST_IN_HISTORY = 16_000
TRIM_EVERY = 200
LINGER = 0.05

NAMED = live_points.c.name == bindparam("name")
NEWEST = select(*live_points.c["ts", "value"]).where(NAMED).order_by(live_points.c.ts.desc())
POINTS = NEWEST.where(live_points.c.ts > bindparam("after")).limit(HISTORY)
OLDEST_KEPT = NEWEST.with_only_columns(live_points.c.ts).limit(1).offset(HISTORY - 1)
TRIM = delete(live_points).where(NAMED, live_points.c.ts < OLDEST_KEPT.scalar_subquery())
LATEST = select(func.max(live_values.c.ts).label("ts"))
OF_FLOW = [
    func.substr(table.c.name, 1, func.length(bindparam("prefix"))) == bindparam("prefix")
    for table in (live_values, live_points)
]
VALUES = select(live_values).where(OF_FLOW[0])
NAMES = VALUES.with_only_columns(live_values.c.name)
NODES = select(live_nodes).where(live_nodes.c.flow == bindparam("flow"))
FORGET = [
    delete(live_values).where(OF_FLOW[0]),
    delete(live_points).where(OF_FLOW[1]),
    delete(live_nodes).where(live_nodes.c.flow == bindparam("flow")),
]
SEEN = update(live_flows).where(live_flows.c.name == bindparam("flow"))
SEEN = SEEN.values(seen=bindparam("marks"))


class Reading(NamedTuple):
    value: Any
    ts: float
    size: int = 0

    @classmethod
    def stored(cls, row: Row) -> "Reading":
        return cls(json.loads(row["value"]), row["ts"], len(row["value"]))


Readings = dict[str, Reading]


@cache
def _keep_newer(dialect: str) -> Any:
    insert = dialect_insert(dialect, live_values)
    new = {column: insert.excluded[column] for column in ("ts", "value")}
    return insert.on_conflict_do_update(
        index_elements=["name"], set_=new, where=live_values.c.ts < new["ts"]
    )


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._gathering, self._writing, self._posting = (threading.Lock() for _ in range(3))
        self._clock: float | None = None
        self._posted: list[tuple[list[Row], Callable[[], None], Future[None]]] = []
        self._unwritten: dict[str, deque[Row]] = defaultdict(lambda: deque(maxlen=HISTORY))
        self._nodes: dict[tuple[str, str], Callable[[], Json]] = {}
        self._seen: dict[str, dict[str, float]] = {}
        self._untrimmed: dict[str, int] = {}
        self._dirty = threading.Event()
        self._writer = threading.Thread(target=self._write_behind, name="journal", daemon=True)
        self._closed = False

    def _stamp(self, values: Json) -> tuple[Readings, list[Row]]:
        """Times only grow, even if the clock is set back, since they say which value is last."""
        texts = {name: encoding.dump(value) for name, value in values.items()}
        self._clock = ts = max(time.time(), (self._clock or 0) + 1e-6)
        readings = {name: Reading(values[name], ts, len(text)) for name, text in texts.items()}
        return readings, [{"name": name, "ts": ts, "value": text} for name, text in texts.items()]

    def open(self) -> None:
        (row,) = self._database.all(LATEST)
        self._clock = row["ts"]
        self._writer.start()

    def close(self) -> None:
        self._closed = True
        self._dirty.set()

    def post(self, values: Json, deliver: Callable[[Readings], None]) -> None:
        """Commit, then deliver. Those who post at once share a commit, and keep their order."""
        outcome: Future[None] = Future()
        with self._gathering:
            readings, rows = self._stamp(values)
            self._posted.append((rows, lambda: deliver(readings), outcome))
        with self._posting:
            if not outcome.done():
                self._commit_posted()
        outcome.result()

    def _commit_posted(self) -> None:
        with self._gathering:
            posted, self._posted = self._posted, []
        try:
            with self._database.write() as tx:
                self._store(tx, [row for rows, _, _ in posted for row in rows])
            for _, deliver, outcome in posted:
                deliver()
                outcome.set_result(None)
        except Exception as error:
            for _, _, outcome in posted:
                if not outcome.done():
                    outcome.set_exception(error)

    def note(self, values: Json) -> Readings:
        with self._gathering:
            readings, rows = self._stamp(values)
            for row in rows:
                unwritten = self._unwritten[row["name"]]
                if unwritten and len(unwritten[-1]["value"]) > LONGEST_IN_HISTORY:
                    unwritten.pop()
                unwritten.append(row)
        self._stir()
        return readings

    def note_node(self, flow: str, node: str, state: Callable[[], Json]) -> None:
        with self._gathering:
            self._nodes[flow, node] = state
        self._stir()

    def note_seen(self, flow: str, seen: dict[str, float]) -> None:
        with self._gathering:
            self._seen[flow] = seen
        self._stir()

    def _stir(self) -> None:
        if not self._dirty.is_set():
            self._dirty.set()

    def _write_behind(self) -> None:
        while self._dirty.wait() and not self._closed:
            time.sleep(LINGER)
            self._dirty.clear()
            try:
                if not self._closed:
                    self.flush()
            except Unavailable as error:
                log.warning("The values of live flows are not stored yet. %s", error)
                time.sleep(1)
                self._dirty.set()

    def flush(self) -> None:
        with self._writing:
            with self._gathering:
                rows = [row for unwritten in self._unwritten.values() for row in unwritten]
                nodes, self._nodes, seen, self._seen = self._nodes, {}, self._seen, {}
                marks = [{"flow": f, "marks": encoding.dump(dict(s))} for f, s in seen.items()]
            if not (rows or nodes or seen):
                return
            states = [
                {"flow": flow, "node": node, "state": encoding.dump(state())}
                for (flow, node), state in nodes.items()
            ]
            try:
                with self._database.write() as tx:
                    self._store(tx, rows)
                    tx.upsert(live_nodes, states)
                    tx.run_many(SEEN, marks)
            except Unavailable:
                with self._gathering:
                    self._nodes, self._seen = nodes | self._nodes, seen | self._seen
                raise
            with self._gathering:
                for name, ts in {row["name"]: row["ts"] for row in rows}.items():
                    unwritten = self._unwritten[name]
                    while unwritten and unwritten[0]["ts"] <= ts:
                        unwritten.popleft()
                    if not unwritten:
                        del self._unwritten[name]

    def _store(self, tx: Transaction, rows: list[Row]) -> None:
        last = {row["name"]: row for row in rows}
        # In one order everywhere, or two processes could each wait for a row of the other's.
        newest = [last[name] for name in sorted(last)]
        tx.run_many(_keep_newer(self._database.engine.dialect.name), newest)
        points = [row for row in rows if len(row["value"]) <= LONGEST_IN_HISTORY]
        tx.upsert(live_points, points, overwrite=False)
        for row in points:
            self._untrimmed[row["name"]] = self._untrimmed.get(row["name"], TRIM_EVERY) + 1
        for name in last:
            if self._untrimmed.get(name, 0) >= TRIM_EVERY:
                tx.run(TRIM, name=name)
                self._untrimmed[name] = 0

    def values(self, names: Iterable[str]) -> Readings:
        self.flush()
        wanted = set(names)
        prefixes = {name.partition(".")[0] + "." for name in wanted}
        rows = (row for prefix in prefixes for row in self._database.all(VALUES, prefix=prefix))
        return {row["name"]: Reading.stored(row) for row in rows if row["name"] in wanted}

    def names(self, flows: Iterable[str]) -> set[str]:
        """The messages of these flows that have a value."""
        self.flush()
        return {
            row["name"] for flow in flows for row in self._database.all(NAMES, prefix=f"{flow}.")
        }

    def history(self, name: str, after: float = 0.0) -> list[Reading]:
        self.flush()
        rows = self._database.all(POINTS, name=name, after=after)
        return list(map(Reading.stored, reversed(rows)))

    def nodes(self, flow: str) -> dict[str, Json]:
        return {
            row["node"]: json.loads(row["state"]) for row in self._database.all(NODES, flow=flow)
        }

    def forget(self, flow: str) -> None:
        self.flush()
        with self._database.write() as tx:
            for statement in FORGET:
                tx.run(statement, flow=flow, prefix=f"{flow}.")
