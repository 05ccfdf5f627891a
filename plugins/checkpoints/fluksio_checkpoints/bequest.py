"""Copies what a run leaves to the one that resumes it, in the transaction that accepts that.

From then on the new run needs nothing of the old one, which may be deleted.
"""

import json
from functools import partial
from typing import Any

from sqlalchemy import Insert, Select, Table, Text, bindparam, insert, select

from fluksio_checkpoints.identity import work_of
from fluksio_checkpoints.listing import STATES
from fluksio_checkpoints.tables import checkpoints, inheritances, inherited_chunks, saved_pages
from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Conflict, NotFound, listing
from fluksio_core.flows.model import Node
from fluksio_core.runs.metrics import SERIES, stored_at
from fluksio_core.store.database import Row, Transaction
from fluksio_core.store.tables import chunks, run_nodes, runs

HEIR, NODE = bindparam("heir", type_=Text), bindparam("name", type_=Text)


def _of_run(table: Table) -> Select[Any]:
    return select(table).where(table.c.run_id == bindparam("run"))


def _passing_on(table: Table) -> Insert:
    rest = _of_run(table).with_only_columns(HEIR, *list(table.c)[1:]).where(table.c.node == NODE)
    return insert(table).from_select(list(table.c), rest)


# Locked, so that a deletion waits for the copy.
EARLIER = select(runs).where(runs.c.id == bindparam("run")).with_for_update()
FINISHED = select(*(column for column in run_nodes.c if column.name not in ("logs", "error")))
FINISHED = FINISHED.where(
    run_nodes.c.run_id == bindparam("run"), run_nodes.c.status.in_(["ok", "cached"])
)
CHECKPOINTS = _of_run(checkpoints)
INHERITED = _of_run(inheritances).where(inheritances.c.node == NODE)
SAVED = _of_run(saved_pages).where(saved_pages.c.node == NODE).order_by(saved_pages.c.first)
PASS_ON = [_passing_on(inheritances), _passing_on(inherited_chunks)]
COPY_CHUNKS = insert(inherited_chunks).from_select(
    list(inherited_chunks.c),
    select(
        HEIR,
        bindparam("node", type_=Text),
        bindparam("path", type_=Text),
        *chunks.c["first_step", "count", "data"],
    ).where(chunks.c.run_id == bindparam("run"), chunks.c.name == bindparam("name")),
)


def bequeath(engine: Engine, tx: Transaction, heirs: list[Row]) -> None:
    for heir in heirs:
        earlier = tx.one(EARLIER, run=heir["parent_id"])
        if earlier is None:
            raise NotFound(f"Run {heir['parent_id']} has just been deleted.")
        _refuse_stranding(engine, tx, heir)
        Bequest(engine, tx, earlier).leave_to(heir["id"])


def _refuse_stranding(engine: Engine, tx: Transaction, heir: Row) -> None:
    """A node that was renamed would start over without a word."""
    finished = {row["node"] for row in tx.all(FINISHED, run=heir["parent_id"])}
    states = tx.all(STATES, run=heir["parent_id"])
    saving = [row["node"] for row in states if row["node"] not in finished]
    nodes = engine.catalog.by_digest(heir["flow_digest"]).nodes
    if saving and {node.name for node in nodes}.isdisjoint(saving):
        raise Conflict(
            f"Run {heir['parent_id']} has a checkpoint of {listing(saving)}, which the flow no "
            "longer has. Give the node its earlier name or `id`, or start over with a plain retry."
        )


class Bequest:
    def __init__(self, engine: Engine, tx: Transaction, run: Row) -> None:
        self._engine, self._tx, self._id = engine, tx, run["id"]
        self._run = run | {"params": json.loads(run["params"])}
        self._flow = engine.catalog.by_digest(run["flow_digest"])
        self._states = {row["node"]: row["state"] for row in tx.all(CHECKPOINTS, run=self._id)}
        self._records = {r["node"]: r for r in tx.all(FINISHED, run=self._id) if r["outputs"]}
        self._series = tx.all(SERIES, run=self._id)
        self._messages: Json = dict(self._run["params"])
        for node in self._flow.nodes:
            if record := self._records.get(node.name):
                outputs = json.loads(record["outputs"])
                provided = (port for port in node.provides if port.port in outputs)
                self._messages |= {port.name: outputs[port.port] for port in provided}

    def leave_to(self, heir: str) -> None:
        for node in self._flow.nodes:
            if node.name in self._states or node.name in self._records:
                self._leave_own(node, heir)
            else:  # it never took over what it was left, if anything
                for statement in PASS_ON:
                    self._tx.run(statement, run=self._id, name=node.name, heir=heir)

    def _leave_own(self, node: Node, heir: str) -> None:
        tx, messages = self._tx, {port.name for port in node.provides}
        pages = tx.all(SAVED, run=self._id, name=node.name)
        kept = partial(self._engine.hook.kept_emissions, tx=tx, run_id=self._id, node=node.name)
        row = {
            "run_id": heir,
            "node": node.name,
            "state": self._states.get(node.name),
            "finished": self._finished(node),
            "saved": encoding.dump([one for page in pages for one in json.loads(page["saved"])]),
            "emitted": encoding.dump({name: kept(message=name) or [] for name in messages}),
        }
        tx.upsert(inheritances, [row])
        for summary in self._series:
            path = summary["name"].partition(".")[2]
            if path.partition(".")[0] in messages:
                tx.run(COPY_CHUNKS, heir=heir, node=node.name, path=path, **stored_at(summary))

    def _finished(self, node: Node) -> str | None:
        record = self._records.get(node.name)
        if record is None:
            return None
        known = all(port.name in self._messages for port in node.requires)
        inputs = {port.port: self._messages.get(port.name) for port in node.requires}
        source = record["cached_from"] or self._id
        finished = {
            "run": source,
            "dependencies": record["cache_key"] and self._dependencies(record, source),
            "key": record["cache_key"],
            "whole": known and work_of(self._flow, node, inputs, self._run),
            "outputs": json.loads(record["outputs"]),
            "artifacts": json.loads(record["artifacts"]),
            "resumed": json.loads(record["notes"]).get("resumed"),
        }
        return encoding.dump(finished)

    def _dependencies(self, record: Row, source: str) -> Any:
        """A run that restored an inherited result has kept them, since its source may be gone."""
        row = self._tx.one(INHERITED, run=self._id, name=record["node"])
        left = json.loads(row["finished"]) if row and row["finished"] else {}
        if left.get("run") == source and left.get("dependencies"):
            return left["dependencies"]
        which = {"run_id": source, "node": record["node"], "key": record["cache_key"]}
        return self._engine.hook.kept_dependencies(tx=self._tx, **which)
