"""Accepts runs. Row first, message second: a run exists once its row is committed."""

from __future__ import annotations

import json
import operator
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import bindparam, insert, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.errors import Conflict, Invalid, NotFound
from fluksio_core.flows.model import Flow
from fluksio_core.limits import MAX_SWEEP
from fluksio_core.runs.history import PENDING, present
from fluksio_core.runs.params import resolve_params
from fluksio_core.store.database import Row, Transaction
from fluksio_core.store.tables import flows, runs

if TYPE_CHECKING:
    from fluksio_core.engine import Engine

Defer = Callable[[Callable[[], None]], object]
Alongside = Callable[[Transaction, list[Row]], object]
"""Writes a plugin's own rows for new runs, in the transaction that accepts them."""
PRUNED = "Pruned"
"""Starts the reason of a run that was cancelled because enough was known. It has not failed."""
COLUMNS = [column.name for column in runs.columns if column.name != "seq"]
INSERT = insert(runs).values({name: bindparam(name) for name in COLUMNS}).inline()
LOCK_FLOW = select(flows.c.name).where(flows.c.name == bindparam("flow")).with_for_update()
BY_KEY = select(runs).where(
    runs.c.flow == bindparam("flow"), runs.c.idempotency_key == bindparam("key")
)
GROUP = select(runs).where(runs.c.group_id == bindparam("group")).order_by(runs.c.seq)


@dataclass(frozen=True)
class Request:
    """One run that is asked for."""

    params: Json = field(default_factory=dict)
    seed: int | None = None
    draft: bool = False
    no_cache: bool = False
    cause: str = "api"
    actor: str = ""
    idempotency_key: str | None = None
    group_id: str | None = None
    parent_id: str | None = None
    flow_digest: str | None = None
    """The document that a sync sent, to run even if another has been sent since."""


def new_id() -> str:
    return os.urandom(8).hex()


def sweep_problem(count: int) -> str:
    if 0 < count <= MAX_SWEEP:
        return ""
    advice = " Split it, or raise FLUKSIO_MAX_SWEEP." if count else ""
    return f"A sweep has from 1 to {MAX_SWEEP} runs, not {count}.{advice}"


def was_pruned(row: Row) -> bool:
    return bool(row["status"] == "cancelled" and row["status_reason"].startswith(PRUNED))


class Submissions:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def submit(
        self,
        flow_name: str,
        request: Request,
        defer: Defer = operator.call,
        alongside: Alongside | None = None,
    ) -> Json:
        """`defer` is handed the step that wakes the queue, so that a caller can answer first."""
        flow = self._runnable(flow_name, request)
        return self._accept(flow, [self._row(flow, request)], defer, alongside)[0]

    def submit_flow(
        self, flow: Flow, requests: Sequence[Request], alongside: Alongside | None = None
    ) -> list[Json]:
        """Accept runs of any document that the catalog keeps: all of them, or none."""
        self._engine.checker.require_runnable(flow)
        return self._accept(flow, [self._row(flow, r) for r in requests], alongside=alongside)

    def sweep(
        self,
        flow_name: str,
        entries: Sequence[Json],
        shared: Request,
        alongside: Alongside | None = None,
        defer: Defer = operator.call,
    ) -> list[Json]:
        """Accept all the entries, each with `params` and `seed`, or none."""
        if problem := sweep_problem(len(entries)):
            raise Invalid(problem)
        flow, group, rows = self._runnable(flow_name, shared), new_id(), []
        for index, entry in enumerate(entries):
            key = shared.idempotency_key and f"{shared.idempotency_key}#{index}"
            try:
                request = replace(shared, group_id=group, idempotency_key=key, **entry)
                rows.append(self._row(flow, request))
            except Invalid as error:
                raise Invalid(f"runs[{index}]: {error} No run was created.") from None
        return self._accept(flow, rows, defer, alongside)

    def retry(self, run_id: str, actor: str, alongside: Alongside | None = None) -> Json:
        row = self._engine.history.row(run_id)
        if row["status"] in PENDING:
            raise Invalid(f"Run {row['id']} is still {row['status']}. Wait for it, or cancel it.")
        flow = self._engine.catalog.runnable(row["flow"], draft=bool(row["draft"]))
        return self.submit_flow(flow, [_again(row, actor)], alongside)[0]

    def retry_group(self, group: str, actor: str, alongside: Alongside | None = None) -> list[Json]:
        """Submit again each run of a sweep that has no attempt that is ok, pruned or pending."""
        group = self._engine.history.group_id(group)
        first_attempt: dict[str, str] = {}
        latest: dict[str, Row] = {}
        settled = set()
        for row in self._engine.database.all(GROUP, group=group):
            parent: str = row["parent_id"] or row["id"]
            first = first_attempt.get(parent, parent)
            first_attempt[row["id"]], latest[first] = first, row
            if row["status"] in ("ok", *PENDING) or was_pruned(row):
                settled.add(first)
        due = [row for first, row in latest.items() if first not in settled]
        if not due:
            return []
        flow = self._engine.catalog.runnable(due[0]["flow"], draft=bool(due[0]["draft"]))
        # The key keeps two callers at the same moment from both submitting.
        requests = [replace(_again(r, actor), idempotency_key=f"retry of {r['id']}") for r in due]
        return self.submit_flow(flow, requests, alongside)

    def _runnable(self, name: str, request: Request) -> Flow:
        flow = self._engine.catalog.runnable(name, draft=request.draft)
        if (digest := request.flow_digest) and digest != flow.digest:
            flow = self._engine.catalog.by_digest(digest)
        if digest and (flow.name != name or request.draft != flow.held):
            what = "a draft" if request.draft else "a published document"
            raise Invalid(f"flow_digest: not {what} of '{name}'. Leave it out.")
        self._engine.checker.require_runnable(flow)
        return flow

    def _row(self, flow: Flow, request: Request) -> Row:
        params, seed = resolve_params(self._engine, flow, request.params, request.seed)
        return vars(request) | {
            "id": new_id(),
            "flow": flow.name,
            "flow_digest": flow.digest,
            "flow_version": flow.version,
            "status": "queued",
            "status_reason": "",
            "seed": seed,
            "labels": encoding.dump(flow.labels),
            "origin_commit": flow.origin["commit"] if flow.origin else "",
            "code_digest": "",
            "created_at": round(time.time(), 6),  # as it is shown, since pages are cut by it
            "started_at": None,
            "finished_at": None,
            "executor": None,
            "lease_until": None,
            "cancel_requested": False,
            "params": encoding.dump(params),
            "params_digest": encoding.digest(params),
            "result": "{}",
        }

    def _accept(
        self,
        flow: Flow,
        rows: list[Row],
        defer: Defer = operator.call,
        alongside: Alongside | None = None,
    ) -> list[Json]:
        if flow.routed and (reason := self._engine.hook.hold_run(flow=flow, run_id=None)):
            rows = [row | {"status_reason": reason} for row in rows]
        with self._engine.database.write() as tx:
            accepted = rows
            if rows[0]["idempotency_key"]:
                if not tx.all(LOCK_FLOW, flow=rows[0]["flow"]):
                    raise NotFound(f"Flow '{rows[0]['flow']}' has just been deleted.")
                accepted = [_earlier(tx, row) or row for row in rows]
            new = [row for row, kept in zip(rows, accepted, strict=True) if row is kept]
            if 0 < len(new) < len(rows) and not rows[0]["parent_id"]:
                raise Conflict("The idempotency key belongs to another sweep. Use a new key.")
            if len(new) > 1:
                tx.insert(runs, COLUMNS, list(map(operator.itemgetter(*COLUMNS), new)))
            else:  # one round trip
                tx.run_many(INSERT, new)
            if alongside:
                alongside(tx, new)
        defer(partial(self._engine.executor.wake, new, flow))
        return [present(row) for row in accepted]


def _earlier(tx: Transaction, row: Row) -> Row | None:
    earlier = tx.one(BY_KEY, flow=row["flow"], key=row["idempotency_key"])
    if earlier and any(earlier[column] != row[column] for column in ("params_digest", "seed")):
        raise Conflict(
            f"The idempotency key '{row['idempotency_key']}' belongs to run {earlier['id']}, "
            "which has other parameters. Use a new key."
        )
    return earlier


def _again(row: Row, actor: str) -> Request:
    return Request(
        params=json.loads(row["params"]),
        seed=row["seed"],
        draft=bool(row["draft"]),
        no_cache=bool(row["no_cache"]),
        cause="retry",
        actor=actor,
        group_id=row["group_id"],
        parent_id=row["id"],
    )
