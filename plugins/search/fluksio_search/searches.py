"""Starts, extends, ends and finds searches. Races are settled by conditional statements."""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from importlib.util import find_spec
from typing import cast

from sqlalchemy import bindparam, exists, select, update

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.engine import Engine
from fluksio_core.errors import Invalid, NotFound
from fluksio_core.flows.model import Flow
from fluksio_core.runs.submissions import Alongside, Request, new_id
from fluksio_core.store.database import Row, Transaction
from fluksio_core.store.tables import runs
from fluksio_search import CAUSE
from fluksio_search.describing import describe
from fluksio_search.plan import Plan, make_plan
from fluksio_search.ranges import params_at
from fluksio_search.tables import searches, trials
from fluksio_search.trials import Trial, Trials

STARTED = "searches"  # a topic of the transport
THIS = searches.c.id == bindparam("search")
RUNNING = searches.c.status == "running"
ONE = select(searches).where(THIS)
COUNT_TRIAL = update(searches).where(THIS, RUNNING, searches.c.asked == bindparam("number"))
COUNT_TRIAL = COUNT_TRIAL.values(asked=searches.c.asked + 1)
END = update(searches).where(THIS, RUNNING)
END = END.values(
    status=bindparam("outcome"), status_reason=bindparam("reason"), finished_at=bindparam("now")
)
STARTING_WITH = select(searches).where(searches.c.id.between(bindparam("low"), bindparam("high")))
STARTING_WITH = STARTING_WITH.limit(2)
# A search goes with the last of its runs, as a sweep does.
NEWEST = select(searches).where(RUNNING | exists().where(runs.c.group_id == searches.c.id))
NEWEST = NEWEST.order_by(searches.c.created_at.desc()).limit(bindparam("limit"))
OF_FLOW = NEWEST.where(searches.c.flow == bindparam("flow"))


class Overtaken(Exception):
    """The search was cancelled meanwhile, or another process added the trial."""


def missing_extra() -> str:
    if find_spec("optuna"):
        return ""
    return "A search needs Optuna. Install fluksio-core[search] where the engine runs."


@lru_cache(64)
def _plan(stored: str) -> Plan:
    return Plan(**json.loads(stored))


def plan_of(search: Row) -> Plan:
    return _plan(search["plan"])


class Searches:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database = engine, engine.database
        self.trials = Trials(engine)

    def start(self, flow_name: str, asked: Json, actor: str) -> Json:
        """The search and its first trial are accepted together."""
        flow = self._engine.catalog.runnable(flow_name, draft=asked.get("draft", False))
        self._engine.checker.require_runnable(flow)
        if asked.get("draft"):
            flow = self._engine.catalog.keep(flow.document | {"held": True})
        search: Row = {
            "id": new_id(),
            "flow": flow.name,
            "flow_digest": flow.digest,
            "status": "running",
            "status_reason": "",
            "asked": 0,
            "actor": actor,
            "created_at": time.time(),
            "finished_at": None,
            "plan": encoding.dump(asdict(make_plan(self._engine, flow, asked))),
        }
        self.add_trial(search, flow, [])
        self._engine.transport.publish(STARTED, {"search": search["id"]})
        return self.describe(self.row(search["id"]))

    def add_trial(self, search: Row, flow: Flow, known: list[Trial]) -> Trial:
        if problem := missing_extra():
            raise Invalid(problem)
        from fluksio_search.sampling import next_point

        plan, number = plan_of(search), len(known)
        annotate, point = self._annotating(plan), next_point(plan, known)

        def record(tx: Transaction, new: list[Row]) -> None:
            if not number:
                tx.upsert(searches, [search])
            if not tx.run(COUNT_TRIAL, search=search["id"], number=number):
                raise Overtaken
            trial = {"search_id": search["id"], "number": number, "run_id": new[0]["id"]}
            tx.upsert(trials, [trial | {"point": encoding.dump(point)}])
            annotate(tx, new)

        request = Request(
            params=plan.params | params_at(plan.space, point),
            seed=plan.seed,
            draft=plan.draft,
            no_cache=plan.no_cache,
            cause=CAUSE,
            actor=search["actor"],
            group_id=search["id"],
        )
        (run,) = self._engine.submissions.submit_flow(flow, [request], record)
        return Trial(number, point, run["id"], "queued", prunable=True)

    def _annotating(self, plan: Plan) -> Alongside:
        if not plan.annotations:
            return lambda tx, new: None
        hook = getattr(self._engine.hook, "web_queries", None)
        if not (queries := hook and hook(engine=self._engine)):
            raise Invalid(
                "`name`, `tags` and `note` need the plugins `query` and `web` in every process. "
                "Leave them out, or enable those."
            )
        return cast(Alongside, queries.alongside(plan.annotations))

    def end(self, search_id: str, outcome: str, reason: str = "") -> bool:
        with self._database.write() as tx:
            values = {"outcome": outcome, "reason": encoding.storable(reason), "now": time.time()}
            return bool(tx.run(END, search=search_id, **values))

    def stop_adding(self, search_id: str) -> bool:
        """Comes before its trials are cancelled, or others would take their places."""
        return self.end(search_id, "cancelled", "Cancelled.")

    def cancel(self, search_id: str) -> None:
        if self.stop_adding(search_id):
            with suppress(NotFound):  # its runs were all deleted
                self._engine.control.cancel_group(search_id)

    def find(self, prefix: str) -> list[Row]:
        rows = self._database.all(STARTING_WITH, low=prefix, high=prefix + "g")
        return [row for row in rows if row["id"].startswith(prefix)]

    def row(self, prefix: str) -> Row:
        found = self.find(prefix)
        if not found:
            raise NotFound(f"There is no search '{prefix}'. `fluksio searches` lists the latest.")
        if found[1:]:
            raise Invalid(f"More than one search starts with '{prefix}'. Give more of the id.")
        return found[0]

    def newest(self, limit: int, flow: str = "") -> list[Row]:
        return self._database.all(OF_FLOW if flow else NEWEST, limit=limit, flow=flow)

    def describe(self, search: Row, *, with_trials: bool = False) -> Json:
        plan = plan_of(search)
        known = self.trials.of(search, plan)
        return describe(self._engine.catalog, search, plan, known, with_trials=with_trials)
