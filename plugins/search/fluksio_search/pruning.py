"""Shows the trials' curves to Optuna's median pruner, and cancels the trials that it condemns."""

import math
from dataclasses import dataclass, field

import numpy as np
from optuna.pruners import MedianPruner
from optuna.trial import TrialState, create_trial

from fluksio_core.engine import Engine
from fluksio_core.runs.submissions import PRUNED
from fluksio_core.store.database import Row
from fluksio_search.plan import Plan
from fluksio_search.sampling import new_study
from fluksio_search.trials import Trial, best_of

LEAST_PEERS = 3
WARM_UP = 0.1
CLEARLY_AGAINST = -0.5  # a rank correlation
MEDIAN = MedianPruner(n_startup_trials=LEAST_PEERS, n_min_trials=LEAST_PEERS)
EXTREMES = {"min": np.fmin, "max": np.fmax}
HUGE = 1e300  # stands for an infinity, since the median between two of those is NaN


def rung(count: int) -> int:
    """A count rounded down by an eighth at most, so that a curve of any length is a few values."""
    dropped = max(0, count.bit_length() - 4)
    return count >> dropped << dropped


@dataclass
class Curve:
    count: int = 0
    first: float = math.nan
    last: float = math.nan
    so_far: dict[str, dict[int, float]] = field(default_factory=lambda: {"min": {}, "max": {}})
    """The least and the greatest value up to each rung."""

    def extend(self, values: np.ndarray, extremes: dict[str, float]) -> None:
        start, self.count = self.count, self.count + len(values)
        for better, choose in EXTREMES.items():
            running = choose(extremes[better], choose.accumulate(values)).clip(-HUGE, HUGE)
            extremes[better], count = running[-1], rung(self.count)
            while count > start:
                self.so_far[better][count] = float(running[count - start - 1])
                count = rung(count - 1)
        if len(numbers := values[np.isfinite(values)]):
            self.first = numbers[0] if math.isnan(self.first) else self.first
            self.last = numbers[-1]


class Pruner:
    """For one search. A finished trial's curve is read once, and a running one's never."""

    def __init__(self, engine: Engine, search: Row, plan: Plan) -> None:
        self._engine, self._plan = engine, plan
        self._flow, self._group = search["flow"], search["id"]
        self._series, _, self._stated = plan.prune.partition(":")
        self._studies = {better: new_study(maximize=better == "max") for better in EXTREMES}
        self._curves: dict[str, Curve] = {}
        self._better, self._after = "", 0.0

    def prune(self, known: list[Trial]) -> None:
        self._learn([trial for trial in known if trial.status == "ok"])
        for trial in (trial for trial in known if trial.prunable and self._better):
            for summary in self._summaries(trial.run_id):
                if reason := self._verdict(summary):
                    trial.prunable = False
                    self._engine.control.cancel_all([self._run(trial.run_id)], reason)

    def _learn(self, finished: list[Trial]) -> None:
        new = [trial for trial in finished if trial.run_id not in self._curves]
        for trial in new:
            curve = self._curves[trial.run_id] = self._read(trial.run_id)
            for better, study in self._studies.items():
                # Without the last rung, so that a trial that has nearly done is let finish.
                curve.so_far[better].pop(rung(curve.count), None)
                study.add_trial(create_trial(value=0, intermediate_values=curve.so_far[better]))
        if new and len(finished) >= LEAST_PEERS:
            usual = float(np.median([curve.count for curve in self._curves.values()]))
            after = self._plan.prune_after
            self._after = WARM_UP * usual if after is None else after
            self._better = self._stated or self._direction(finished)

    def _direction(self, finished: list[Trial]) -> str:
        """Which end of the curve is the good one; nothing while the trials leave that in doubt."""
        plan = self._plan
        rises = plan.maximize
        if self._series != plan.objective:  # a loss may be streamed while an accuracy is maximized
            best = self._curves[(best_of(plan, finished) or finished[0]).run_id]
            rises = best.last > best.first if abs(best.last - best.first) > 0 else rises
            # A loss that overfits rises too, but then the trials that end higher do worse.
            ends = [self._curves[trial.run_id].last for trial in finished]
            agreement = _concordance(ends, [trial.value or 0 for trial in finished])
            if (agreement if rises == plan.maximize else -agreement) < CLEARLY_AGAINST:
                return ""
        return "max" if rises else "min"

    def _verdict(self, summary: Row) -> str | None:
        count, best = summary["count"], summary[self._better]
        best = math.nan if best is None else best
        reached = {rung(count): float(np.clip(best, -HUGE, HUGE))}
        trial = create_trial(state=TrialState.RUNNING, intermediate_values=reached)
        if count < max(1, self._after) or not MEDIAN.prune(self._studies[self._better], trial):
            return None
        return (
            f"{PRUNED} after {count} steps: its best {self._series} was {best:.4g}, "
            "behind the median of the finished trials."
        )

    def _run(self, run_id: str) -> Row:
        return {"id": run_id, "flow": self._flow, "group_id": self._group}

    def _summaries(self, run_id: str) -> list[Row]:
        return self._engine.metrics.summaries(self._run(run_id), f"{self._flow}.{self._series}")

    def _read(self, run_id: str) -> Curve:
        curve, extremes = Curve(), dict.fromkeys(EXTREMES, math.nan)
        for summary in self._summaries(run_id):
            for part in self._engine.metrics.points(summary):
                curve.extend(np.asarray(part.values), extremes)
        return curve


def _concordance(one: list[float], other: list[float]) -> float:
    """Kendall's tau: 1 if the two lists rise together, and -1 if one falls as the other rises."""

    def order(values: list[float]) -> np.ndarray:
        column = np.array(values, dtype=float)[:, None]
        return np.subtract(column > column.T, column < column.T, dtype=np.int8)

    return float((order(one) * order(other)).sum() / (len(one) * (len(one) - 1)))
