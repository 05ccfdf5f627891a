"""How a search's trials went, read from their runs each time."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import bindparam, select

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.runs.history import PENDING
from fluksio_core.runs.leaves import METRIC, comparable, result_numbers
from fluksio_core.runs.submissions import was_pruned
from fluksio_core.store.database import Row
from fluksio_core.store.tables import runs
from fluksio_search.plan import Plan
from fluksio_search.ranges import params_at
from fluksio_search.tables import trials

TRIALS = select(trials).where(trials.c.search_id == bindparam("id")).order_by(trials.c.number)
RUNS = select(
    *runs.c["id", "parent_id", "status", "status_reason", "cancel_requested"],
    *runs.c["flow_digest", "code_digest"],
)
RUNS = RUNS.where(runs.c.group_id == bindparam("id")).order_by(runs.c.seq)
RESULT = select(runs.c.result).where(runs.c.id == bindparam("id"))
PARAMS = select(runs.c.params).where(runs.c.id == bindparam("id"))


@dataclass
class Trial:
    number: int
    point: Json
    run_id: str
    status: str = "deleted"
    """Its run's, or `pruned`, `deleted`, or `no_value` for a run that gave no finite number."""
    reason: str = ""
    value: float | None = None
    code_digest: str = ""
    prunable: bool = False
    other_code: bool = False
    """Whether a retry of it does not count, since the code or the flow had changed."""

    @property
    def pending(self) -> bool:
        return self.status in PENDING


def _place(plan: Plan, params: Json) -> tuple[Any, ...]:
    return tuple(comparable(params.get(name)) for name in plan.space)


def _by_place(plan: Plan, known: list[Trial]) -> dict[tuple[Any, ...], list[Trial]]:
    found = defaultdict(list)
    for trial in known:
        found[_place(plan, params_at(plan.space, trial.point))].append(trial)
    return found


def best_of(plan: Plan, known: list[Trial]) -> Trial | None:
    sign = -1 if plan.maximize else 1
    complete = (trial for trial in known if trial.status == "ok")
    return min(complete, key=lambda trial: sign * (trial.value or 0), default=None)


class Trials:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._value = lru_cache(20_000)(self._read_value)  # a finished run never changes
        self._params = lru_cache(2000)(self._read_params)
        self._snapshot = lru_cache(256)(self._read_snapshot)
        self._wiring = lru_cache(256)(self._read_wiring)

    def of(self, search: Row, plan: Plan) -> list[Trial]:
        # In this order, or a trial that is added in between would look deleted.
        rows = self._engine.database.all(TRIALS, id=search["id"])
        group = self._engine.database.all(RUNS, id=search["id"])
        known = [Trial(row["number"], json.loads(row["point"]), row["run_id"]) for row in rows]
        by_run = {trial.run_id: trial for trial in known}
        code = {run["code_digest"] for run in group if run["id"] in by_run} | {""}
        by_place = cache(lambda: _by_place(plan, known))

        def adopting(run: Row) -> Trial | None:
            """A retry whose parent was deleted still has its trial's parameters."""
            alike = run["parent_id"] and by_place().get(_place(plan, self._params(run["id"])))
            return min(alike or (), key=lambda trial: trial.status == "ok", default=None)

        for run in group:
            if trial := by_run.get(run["id"]):
                self._take(trial, run, plan)
                trial.prunable = trial.pending and not run["cancel_requested"]
            elif trial := by_run.get(run["parent_id"]) or adopting(run):
                by_run[run["id"]] = trial
                if not self._has_code_of(search, run, code):
                    trial.other_code = True
                elif trial.status != "ok":
                    self._take(trial, run, plan)
        return known

    def _has_code_of(self, search: Row, run: Row, of_trials: set[str]) -> bool:
        if self._wiring(run["flow_digest"]) != self._wiring(search["flow_digest"]):
            return False
        if run["code_digest"] in of_trials or of_trials != {""}:
            return run["code_digest"] in of_trials
        # No first attempt is left to compare with.
        origin = self._engine.catalog.by_digest(search["flow_digest"]).origin
        snapshot = self._snapshot(run["flow_digest"], run["code_digest"])
        return origin is None or snapshot == origin["snapshot"]

    def _take(self, trial: Trial, run: Row, plan: Plan) -> None:
        trial.run_id, trial.reason = run["id"], run["status_reason"]
        trial.code_digest = run["code_digest"]
        trial.status = "pruned" if was_pruned(run) else run["status"]
        if run["status"] == "ok":
            trial.value = self._value(run["id"], plan.objective)
            if trial.value is None:
                trial.status = "no_value"
                trial.reason = f"Its result has no finite number at '{plan.objective}'."

    def _read_value(self, run_id: str, objective: str) -> float | None:
        row = self._engine.database.one(RESULT, id=run_id)
        value = result_numbers(row["result"] if row else "{}").get(METRIC + objective, math.nan)
        with suppress(OverflowError):
            return value if math.isfinite(value) else None
        return None

    def _read_params(self, run_id: str) -> Json:
        row = self._engine.database.one(PARAMS, id=run_id)
        return json.loads(row["params"]) if row else {}

    def _read_snapshot(self, flow_digest: str, code_digest: str) -> str | None:
        flow = self._engine.catalog.by_digest(flow_digest)
        kind = self._engine.code_kind(flow)
        return kind.snapshot(flow, code_digest) if kind else None

    def _read_wiring(self, digest: str) -> str:
        return encoding.digest(self._engine.catalog.by_digest(digest).document["nodes"])
