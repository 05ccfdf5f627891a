"""Fills the index from the runs that are due: in the background, and before every query."""

import hashlib
import json
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import accumulate
from typing import Any

from sqlalchemy import bindparam, delete, func, select

from fluksio_core import encoding
from fluksio_core.errors import Unavailable
from fluksio_core.interfaces import Transport
from fluksio_core.runs.history import among, in_slots
from fluksio_core.store.database import Database, Row, Transaction
from fluksio_core.store.tables import runs
from fluksio_core.transport import FINISHES
from fluksio_query import keys
from fluksio_query.fields import FIRST_PATH, FIXED, STORED, Field, Type, values_of
from fluksio_query.tables import (
    PAGE_SPAN,
    SLOTS,
    WIDTH,
    annotations,
    cells,
    due,
    paths,
    taking_turns,
)

log = logging.getLogger(__name__)
# A batch holds the write lock, so it is bounded in runs and in the characters of their values.
MOST_RUNS, MOST_CHARACTERS = 400, 250_000
GATHERING_SECONDS = 1.0
ALONE = taking_turns(0)
_SIZE = select(func.length(runs.c.params) + func.length(runs.c.result))
_SIZE = _SIZE.where(runs.c.seq == due.c.seq)
FIRST_DUE = select(due.c.seq, func.coalesce(_SIZE.scalar_subquery(), 0).label("size"))
FIRST_DUE = FIRST_DUE.order_by(due.c.seq).limit(bindparam("count"))
TAKE = delete(due).where(due.c.seq <= bindparam("last")).returning(due.c.seq)
FORGET = delete(cells).where(among(cells.c.seq))
FACTS = select(*runs.c["seq", "params", "result", *STORED], *annotations.c["name", "tags", "note"])
FACTS = FACTS.outerjoin(annotations)
FACTS_AMONG = FACTS.where(among(runs.c.seq))
ALL_PATHS = select(paths).order_by(paths.c.number)
PATHS_AMONG = select(paths).where(among(paths.c.digest))
LAST_NUMBER = select(func.coalesce(func.max(paths.c.number), FIRST_PATH - 1).label("number"))


def _digest(path: str) -> str:
    return hashlib.sha256(keys.utf8(path)).hexdigest()[:32]


def _fields(rows: Iterable[Row]) -> dict[str, Field]:
    found = (Field(json.loads(r["path"]), Type.VALUE, r["number"], r["kinds"]) for r in rows)
    return {field.name: field for field in found}


def _known(source: Database | Transaction, names: Collection[str]) -> dict[str, Field]:
    digests = in_slots(list(map(_digest, names)))
    return _fields(row for slots in digests for row in source.all(PATHS_AMONG, **slots))


class Index:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batch = MOST_RUNS
        self._stirred, self._stopping = threading.Event(), threading.Event()
        self._keeper = threading.Thread(target=self._keep_up, name="query index", daemon=True)

    def field(self, name: str) -> Field | None:
        return FIXED.get(name) or _known(self._database, [name]).get(name)

    def fields(self) -> dict[str, Field]:
        return FIXED | _fields(self._database.all(ALL_PATHS))

    def catch_up(self) -> None:
        """Afterwards the index has every change that was committed before the call."""
        while self._fill():
            time.sleep(0.001)  # so that a run that waits to write gets its turn

    def keep_up(self, transport: Transport) -> None:
        """Leave little for a query to catch up on. Only speed depends on it."""
        transport.subscribe(FINISHES, lambda _: self.stir())
        self.stir()
        self._keeper.start()

    def stir(self) -> None:
        if not self._stirred.is_set():
            self._stirred.set()

    def stop(self) -> None:
        self._stopping.set()
        self._stirred.set()
        if self._keeper.is_alive():
            self._keeper.join()

    def _keep_up(self) -> None:
        while self._stirred.wait() and not self._stopping.wait(GATHERING_SECONDS):
            self._stirred.clear()
            try:
                with suppress(Unavailable):
                    while not self._stopping.wait(0.001) and self._fill():
                        pass
            except Exception:
                log.exception("The index of runs could not be filled")
            if self._stopping.is_set():  # its wake-up may just have been cleared
                return

    def _fill(self) -> bool:
        """Read a batch of runs into the index, and say whether more may be due."""
        first = self._database.all(FIRST_DUE, count=(asked := self._batch))
        if not first:
            return False
        sizes = accumulate(row["size"] for row in first)
        fitting = sum(size <= MOST_CHARACTERS for size in sizes) or 1
        self._batch = min(2 * (fitting if fitting < len(first) else asked), MOST_RUNS)
        with self._database.write() as tx:
            if self._database.shared:  # or an older reading could overwrite a newer one
                tx.all(ALONE)
            taken = [row["seq"] for row in tx.all(TAKE, last=first[fitting - 1]["seq"])]
            found: list[Row] = []
            for slots in in_slots(sorted(set(taken))):
                tx.run(FORGET, **slots)
                found += tx.all(FACTS_AMONG, **slots)
            _write(tx, found)
        return fitting < len(first) or len(first) == asked


def _write(tx: Transaction, found: list[Row]) -> None:
    columns: dict[str, dict[int, bytes]] = defaultdict(dict)
    for row in found:
        seq, values = row["seq"], values_of(row)
        if tags := values.pop("tag"):
            columns["tag"][seq] = keys.tags_key(tags)
        for name, value in values.items():
            column = columns[name]
            if value is not None:
                column[seq] = keys.key_of(value)  # type: ignore[assignment]
    fields = FIXED | _enrol(tx, {name: c for name, c in columns.items() if name not in FIXED})
    pages: dict[int, dict[str, dict[int, bytes]]] = defaultdict(dict)
    for name, column in columns.items():
        page, slot = divmod(fields[name].number or 0, WIDTH)
        pages[page][SLOTS[slot]] = column
    ids = {row["seq"]: row["id"] for row in found}
    for page, slots in pages.items():
        seqs = sorted(set[int]().union(*slots.values()))
        table: dict[str, Iterable[Any]] = {
            "place": [page * PAGE_SPAN + seq for seq in seqs],
            "seq": seqs,
            "run_id": map(ids.get, seqs),
        }
        table |= {slot: map(slots[slot].get, seqs) for slot in sorted(slots)}
        tx.insert(cells, list(table), list(zip(*table.values(), strict=True)))


def _enrol(tx: Transaction, columns: dict[str, dict[int, bytes]]) -> dict[str, Field]:
    """Give each new field a number, and note the kinds of value that each has now held."""
    fields, changed = _known(tx, columns), []
    last = tx.all(LAST_NUMBER)[0]["number"] if len(fields) < len(columns) else 0
    for name, column in columns.items():
        before = fields.get(name)
        field = before or Field(name, Type.VALUE, last := last + 1)
        kinds = sum({keys.bit_of(kind) for kind in {key[:1] for key in column.values()}})
        fields[name] = field = field._replace(kinds=field.kinds | kinds)
        if field != before:
            changed.append(
                {"digest": _digest(name), "path": encoding.dump(name)}
                | {"number": field.number, "kinds": field.kinds}
            )
    tx.upsert(paths, changed)
    return fields
