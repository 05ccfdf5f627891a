"""Asks Optuna where to try next. The study is rebuilt each time, so a restart loses nothing."""

import math
from decimal import Decimal

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.runs.history import PENDING
from fluksio_search.plan import Plan
from fluksio_search.trials import Trial

# Optuna learns nothing from a failed trial, and would go back to where training diverges. So it
# is told of those as pruned. The other ends say nothing about the point.
STATES = {
    "ok": TrialState.COMPLETE,
    **dict.fromkeys(("pruned", "error", "no_value"), TrialState.PRUNED),
    **dict.fromkeys(PENDING, TrialState.RUNNING),
}
MOST_DRAWS = 30
DIGITS = 4

optuna.logging.set_verbosity(optuna.logging.ERROR)


def new_study(*, maximize: bool, sampler: BaseSampler | None = None) -> optuna.Study:
    return optuna.create_study(direction="maximize" if maximize else "minimize", sampler=sampler)


def _distribution(dimension: Json) -> BaseDistribution:
    if "choices" in dimension:
        return CategoricalDistribution(range(len(dimension["choices"])))
    kind = IntDistribution if dimension["whole"] else FloatDistribution
    return kind(dimension["low"], dimension["high"], log=dimension["log"], step=dimension["step"])


def _tidy(dimension: Json, value: float) -> float:
    """A number that people can read and type: 0.01211 and not 0.012110348812, and 0.3 on a grid."""
    if "choices" in dimension or dimension["whole"]:
        return value
    low, high = dimension["low"], dimension["high"]
    if dimension["step"]:
        start, step = Decimal(repr(low)), Decimal(repr(dimension["step"]))
        value = float(start + round((Decimal(value) - start) / step) * step)
    else:
        scale = min(value, high - low) if dimension["log"] else high - low
        value = round(value, DIGITS - math.floor(math.log10(scale)))
    return float(min(max(value, low), high))


def next_point(plan: Plan, known: list[Trial]) -> Json:
    distributions = {name: _distribution(dimension) for name, dimension in plan.space.items()}
    seed = int(encoding.digest([plan.sampler_seed, len(known)])[:8], 16)
    at_random = min(10, max(2, plan.trials // 3))
    sampler = TPESampler(seed=seed, n_startup_trials=at_random, constant_liar=True)
    study = new_study(maximize=plan.maximize, sampler=sampler)
    study.add_trials(
        create_trial(
            state=STATES[trial.status],
            value=trial.value,
            params=trial.point,
            distributions=distributions,
        )
        for trial in known
        if trial.status in STATES
    )
    tried = [trial.point for trial in known]
    for draw in range(MOST_DRAWS):
        params = study.ask(distributions).params
        point = {name: _tidy(plan.space[name], value) for name, value in params.items()}
        if point not in tried:  # among few choices the sampler would ask the same again and again
            break
        study.sampler = RandomSampler((seed + draw + 1) % 2**32)
    return point
