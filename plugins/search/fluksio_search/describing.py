"""A search as the API shows it: how far it is, its best trial, and what to beware of."""

from collections import Counter
from contextlib import suppress

from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid, NotFound
from fluksio_core.flows.catalog import Catalog
from fluksio_core.runs.history import iso
from fluksio_core.store.database import Row
from fluksio_search.plan import Plan
from fluksio_search.ranges import params_at
from fluksio_search.trials import Trial, best_of

SHOWN = ("id", "flow", "status", "status_reason", "actor")


def describe(
    catalog: Catalog, search: Row, plan: Plan, known: list[Trial], *, with_trials: bool
) -> Json:
    best = best_of(plan, known)
    described = {name: search[name] for name in SHOWN} | vars(plan)
    del described["sampler_seed"]
    if search["status"] == "ok" and not best:
        reason = f"No trial gave a finite number for '{plan.objective}'."
        described |= {"status": "error", "status_reason": reason}
    described |= {
        "created_at": iso(search["created_at"]),
        "finished_at": iso(search["finished_at"]),
        "ended": sum(not trial.pending for trial in known),
        "counts": Counter(trial.status for trial in known),
        "best": best and _present(plan, best),
        "notices": _notices(catalog, search, plan, known),
    }
    return described | ({"history": [_present(plan, t) for t in known]} if with_trials else {})


def _notices(catalog: Catalog, search: Row, plan: Plan, known: list[Trial]) -> list[str]:
    notices = []
    if search["status"] == "running" and _has_changed(catalog, search, plan):
        notices.append(
            "The flow or its code has changed since the search began. "
            "Its trials keep to what the first one ran."
        )
    if len({trial.code_digest for trial in known if trial.status == "ok"}) > 1:
        notices.append("Its trials ran different code. Enable `search` on every executor.")
    if other := sum(trial.other_code for trial in known):
        notices.append(
            f"The retries of {other} of its trials ran other code, so they do not count."
        )
    if abandoned := sum(trial.status == "abandoned" for trial in known):
        notices.append(
            f"The engine went away during {abandoned} of its trials. "
            f"`fluksio retry --group {search['id']}` runs them again."
        )
    return notices


def _has_changed(catalog: Catalog, search: Row, plan: Plan) -> bool:
    """Each sync of other code makes a new version."""
    with suppress(NotFound, Invalid):
        own = catalog.by_digest(search["flow_digest"])
        if plan.draft:
            return bool(catalog.get(own.name).working["version"] != own.version)
        return catalog.runnable(own.name, draft=False).version != own.version
    return False


def _present(plan: Plan, trial: Trial) -> Json:
    return {
        "number": trial.number,
        "run": trial.run_id,
        "status": trial.status,
        "status_reason": trial.reason,
        "value": trial.value,
        "params": params_at(plan.space, trial.point),
    }
