"""The median rule: stop a trial whose best value so far trails that of most finished ones."""

import math
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from fluksio_core.engine import Engine
from fluksio_core.runs.submissions import PRUNED
from fluksio_core.store.database import Row
from fluksio_search.plan import Plan
from fluksio_search.trials import Trial, best_of

LEAST_PEERS = 3
WARM_UP = 0.1


def rung(count: int) -> int:
    """A count rounded down by an eighth at most, so that a curve of any length is a few values."""
    dropped = max(0, count.bit_length() - 4)
    return count >> dropped << dropped


@dataclass
class Curve:
    count: int = 0
    rises: bool | None = None
    so_far: dict[int, dict[str, float]] = field(default_factory=dict)
    """By rung, the `min` and the `max` up to there."""


class Pruner:
    """For one search. A finished trial's curve is read once, and a running one's never."""

    def __init__(self, engine: Engine, search: Row, plan: Plan) -> None:
        self._engine, self._plan = engine, plan
        self._flow, self._group = search["flow"], search["id"]
        self._series, _, self._better = plan.prune.partition(":")
        self._curves: dict[str, Curve] = {}

    def prune(self, known: list[Trial]) -> None:
        curves = [self._curve(trial.run_id) for trial in known if trial.status == "ok"]
        best = best_of(self._plan, known)
        if best is None or len(curves) < LEAST_PEERS:
            return
        # A loss may be streamed while an accuracy is maximized, so the best curve shows the way.
        rises = self._curve(best.run_id).rises
        better = self._better or (
            "max" if (self._plan.maximize if rises is None else rises) else "min"
        )
        for trial in (trial for trial in known if trial.prunable):
            for summary in self._summaries(trial.run_id):
                if reason := self._verdict(summary, curves, better):
                    trial.prunable = False
                    self._engine.control.cancel_all([self._run(trial.run_id)], reason)

    def _verdict(self, summary: Row, curves: list[Curve], better: str) -> str | None:
        count = summary["count"]
        # Only those that went further: a trial that has done all its steps is let finish.
        peers = [curve for curve in curves if curve.count > count]
        if len(peers) < LEAST_PEERS or not count:
            return None
        after = self._plan.prune_after
        if count < (WARM_UP * median(curve.count for curve in peers) if after is None else after):
            return None
        sign = 1 if better == "min" else -1
        reached = (curve.so_far[rung(count)][better] for curve in peers)
        bar = median(math.inf if math.isnan(value) else sign * value for value in reached)
        own = math.nan if summary[better] is None else summary[better]
        if sign * own <= bar or not math.isfinite(bar):
            return None
        return (
            f"{PRUNED} after {count} steps: its best {self._series} was {own:.4g}, "
            f"against a median of {sign * bar:.4g}."
        )

    def _run(self, run_id: str) -> Row:
        return {"id": run_id, "flow": self._flow, "group_id": self._group}

    def _summaries(self, run_id: str) -> list[Row]:
        return self._engine.metrics.summaries(self._run(run_id), f"{self._flow}.{self._series}")

    def _curve(self, run_id: str) -> Curve:
        if run_id not in self._curves:
            self._curves[run_id] = self._read(run_id)
        return self._curves[run_id]

    def _read(self, run_id: str) -> Curve:
        curve, first, least, most = Curve(), math.nan, math.nan, math.nan
        for summary in self._summaries(run_id):
            for part in self._engine.metrics.points(summary):
                values = np.asarray(part.values)
                lows = np.fmin(least, np.fmin.accumulate(values))
                highs = np.fmax(most, np.fmax.accumulate(values))
                start, curve.count = curve.count, curve.count + len(values)
                count = rung(curve.count)
                while count > start:
                    at = count - start - 1
                    curve.so_far[count] = {"min": float(lows[at]), "max": float(highs[at])}
                    count = rung(count - 1)
                least, most, numbers = lows[-1], highs[-1], values[np.isfinite(values)]
                if len(numbers):
                    first = numbers[0] if math.isnan(first) else first
                    curve.rises = None if numbers[-1] == first else bool(numbers[-1] > first)
        return curve
